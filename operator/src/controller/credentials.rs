//! Makes a resource's authorities once, and keeps its certificates fresh.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde_json::json;
use trestle_client::peer::PeerClient;
use trestle_client::tls::CertificateError;

use super::error::Error;
use super::pass::Pass;
use crate::notice::Notice;
use crate::objects;
use crate::pki::{Authority, Identity, Subject, flaw_in};
use crate::trust::Mounted;

pub struct Credentials {
    /// The certificates that applications trust.
    pub server_ca: String,
    pub peers: PeerClient,
    /// Why the user's certificate is not served.
    pub rejection: Option<Notice>,
}

/// What to do about a Secret that is not there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Generate,
    /// Applications rely on what it held.
    Stop,
}

impl Pass<'_> {
    /// `if_missing` is for the Secrets whose contents applications hold, and `handed_out` is the
    /// `ca.crt` of the connection Secret.
    pub(super) async fn credentials(
        &self,
        if_missing: IfMissing,
        handed_out: Option<&str>,
    ) -> Result<Credentials, Error> {
        let (owner, tls) = (self.objects.owner, &self.spec.tls);
        let own_ca = self.authority(owner.kept(owner.server_ca_secret()), if_missing).await?;
        let (server_ca, rejection) = if let Some(name) = &tls.secret_name {
            self.copy_certificate(name, &own_ca, handed_out).await?
        } else if tls.enabled {
            let domain = &self.context.settings.cluster_domain;
            let subject = Subject::server(objects::server_names(owner, tls, domain));
            (
                self.leaf(owner.server_tls_secret(), &own_ca, &subject, handed_out).await?.trusted,
                None,
            )
        } else {
            (own_ca.certificate().into(), None)
        };

        // Not kept, so that the new pods of a resource made again cannot join its dying ones.
        let peer_ca = owner.owned(owner.peer_ca_secret());
        let peer_ca = self.authority(peer_ca, IfMissing::Generate).await?;
        let peer = self.leaf(owner.peer_tls_secret(), &peer_ca, &Subject::peer(), None).await?;
        Ok(Credentials { server_ca, peers: client_with(&peer)?, rejection })
    }

    /// Pods mount a copy, so a change of source restarts nothing and a bad one reaches no replica.
    /// Gives the certificates to trust, and the reason if an earlier certificate is still served.
    async fn copy_certificate(
        &self,
        name: &str,
        own_ca: &Authority,
        handed_out: Option<&str>,
    ) -> Result<(String, Option<Notice>), Error> {
        let (owner, given) = (self.objects.owner, self.users_secret(name).await?);
        let trusted = [own_ca.certificate(), objects::ca_in(&given).unwrap_or_default()].concat();
        let goal = (objects::identity_in(&given).map(|leaf| Mounted::settled(leaf, trusted)))
            .filter(|goal| client_with(goal).is_ok())
            .ok_or_else(|| unreadable(&given, "a certificate and its key"))?;

        let existing = self.objects.get::<Secret>(&owner.server_tls_secret()).await?;
        let host = owner.host(&owner.store_service(), &self.context.settings.cluster_domain);
        let Some(flaw) = flaw_in(&goal.leaf.certificate, &host, self.now) else {
            let mounted =
                self.mount(owner.server_tls_secret(), existing.as_ref(), goal, handed_out).await?;
            return Ok((mounted.trusted, None));
        };
        let unfit = Error::UnfitCertificate { name: name.into(), flaw };
        match existing.as_ref().and_then(objects::mounted_in) {
            Some(earlier) => Ok((earlier.trusted, unfit.obstacle())),
            None => Err(unfit),
        }
    }

    /// Apart from the pass, since certificates expire just when that is paused or stopped short.
    pub(super) async fn measure_certificates(&self) {
        let owner = self.objects.owner;
        for (purpose, name) in [
            ("server", owner.server_tls_secret()),
            ("server-ca", owner.server_ca_secret()),
            ("peer", owner.peer_tls_secret()),
            ("peer-ca", owner.peer_ca_secret()),
        ] {
            // Without a Secret to read, replicas still have the certificate that was last measured.
            if let Ok(Some(secret)) = self.objects.get::<Secret>(&name).await
                && let Some(Identity { certificate, .. }) = objects::identity_in(&secret)
            {
                self.context.metrics.resources.set_certificate(owner, purpose, &certificate);
            }
        }
    }

    pub(super) async fn users_secret(&self, name: &str) -> Result<Secret, Error> {
        self.objects.api().get_opt(name).await?.ok_or_else(|| Error::SecretMissing(name.into()))
    }

    async fn authority(&self, meta: ObjectMeta, if_missing: IfMissing) -> Result<Authority, Error> {
        let name = meta.name.clone().unwrap_or_default();
        let subject = format!("Trestle {name}");
        let holding = |identity: &Identity| objects::authority_secret(meta.clone(), identity);
        let generate = || Ok(holding(&Authority::generate(&subject, self.now)?));
        let secret = self.generated_once(&name, if_missing, generate).await?;
        let authority = (objects::identity_in(&secret).and_then(|ca| Authority::load(ca).ok()))
            .ok_or_else(|| unreadable(&secret, "a CA certificate and its key"))?;
        let Some(renewed) = authority.renewal(&subject, self.now)? else { return Ok(authority) };
        self.objects.amend(&secret, json!({"data": holding(&renewed).data})).await?;
        let message = format!("Secret {name} has a new certificate, for the same key.");
        self.announce(Notice::normal("AuthorityRenewed", message)).await;
        Ok(Authority::load(renewed)?)
    }

    pub(super) async fn generated_once(
        &self,
        name: &str,
        if_missing: IfMissing,
        generate: impl FnOnce() -> Result<Secret, Error>,
    ) -> Result<Secret, Error> {
        match (self.objects.get(name).await?, if_missing) {
            (Some(secret), _) => Ok(secret),
            (None, IfMissing::Generate) => self.objects.swap(None, generate()?).await,
            (None, IfMissing::Stop) => Err(Error::SecretLost(name.into())),
        }
    }

    async fn leaf(
        &self,
        name: String,
        ca: &Authority,
        subject: &Subject,
        handed_out: Option<&str>,
    ) -> Result<Mounted, Error> {
        let existing = self.objects.get::<Secret>(&name).await?;
        let current = (existing.as_ref().and_then(objects::identity_in))
            .filter(|leaf| ca.is_current(leaf, subject, self.now));
        let leaf = current.map_or_else(|| ca.issue(subject, self.now), Ok)?;
        let goal = Mounted::settled(leaf, ca.certificate().into());
        self.mount(name, existing.as_ref(), goal, handed_out).await
    }

    /// Replicas notice a change in their mounted Secret, so a renewal restarts nothing.
    async fn mount(
        &self,
        name: String,
        existing: Option<&Secret>,
        goal: Mounted,
        handed_out: Option<&str>,
    ) -> Result<Mounted, Error> {
        let earlier = existing.and_then(objects::mounted_in).filter(|it| client_with(it).is_ok());
        let served = earlier.as_ref().map(|earlier| earlier.leaf.certificate.clone());
        let mounted = match earlier {
            Some(earlier) => earlier.waiting_for(handed_out, self.now).towards(goal, self.now),
            None => goal,
        };
        let secret = objects::leaf_secret(self.objects.owner.owned(name.clone()), &mounted);
        self.objects.apply_over(existing, &secret).await?;
        if served.is_some_and(|served| served != mounted.leaf.certificate) {
            let message = format!("Secret {name} has a new certificate.");
            self.announce(Notice::normal("CertificateRenewed", message)).await;
        }
        Ok(mounted)
    }
}

/// Fails on whatever a replica could not load either.
fn client_with(Mounted { leaf, trusted, .. }: &Mounted) -> Result<PeerClient, CertificateError> {
    PeerClient::with_tls(trusted.as_bytes(), leaf.certificate.as_bytes(), leaf.key.as_bytes())
}

pub fn unreadable(secret: &Secret, expected: &'static str) -> Error {
    Error::Unreadable { kind: "Secret", name: secret.name_any(), expected }
}
