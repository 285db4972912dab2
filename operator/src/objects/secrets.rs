//! The Secrets that hold account keys and certificates, and how to read them back.

use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;

use crate::crd::KeyName;
use crate::keys::KeyRing;
use crate::owner::Owner;
use crate::pki::Identity;
use crate::trust::Mounted;

const RETIREMENTS: &str = "trestle.dev/retirements";
const CHANGING_SINCE: &str = "trestle.dev/changing-since";
pub const CA_CERTIFICATE: &str = "ca.crt";
const CERTIFICATE: &str = "tls.crt";
const PRIVATE_KEY: &str = "tls.key";
const TLS_TYPE: &str = "kubernetes.io/tls";

/// An account key of the size and form that Azure's have.
pub fn new_key() -> String {
    BASE64_STANDARD.encode(rand::random::<[u8; 64]>())
}

pub fn keys_secret(owner: &Owner, ring: &KeyRing) -> Secret {
    let times = (KeyName::BOTH.into_iter().zip(ring.replaced))
        .filter_map(|(name, at)| Some((replaced_annotation(name), at?.to_string())));
    let count = ring.retirements.map(|count| (RETIREMENTS.into(), count.to_string()));
    let annotations = times.chain(count).collect();
    let metadata = ObjectMeta { annotations: Some(annotations), ..owner.kept(owner.keys_secret()) };
    secret(metadata, "Opaque", KeyName::BOTH.map(|name| (name.as_str(), ring.key(name))))
}

/// `None` unless both keys are usable: a replica starts only with both.
pub fn key_ring_in(secret: &Secret) -> Option<KeyRing> {
    let is_key = |text: &&str| BASE64_STANDARD.decode(text).is_ok_and(|key| !key.is_empty());
    let [first, second] =
        KeyName::BOTH.map(|name| Some(entry(secret, name.as_str())?.trim()).filter(is_key));
    Some(KeyRing {
        keys: [first?.into(), second?.into()],
        replaced: KeyName::BOTH.map(|name| annotation(secret, &replaced_annotation(name))),
        retirements: annotation(secret, RETIREMENTS),
    })
}

fn replaced_annotation(name: KeyName) -> String {
    format!("trestle.dev/{}-replaced", name.as_str())
}

pub fn ca_in(secret: &Secret) -> Option<&str> {
    entry(secret, CA_CERTIFICATE).filter(|pem| !pem.trim().is_empty())
}

pub fn authority_secret(metadata: ObjectMeta, authority: &Identity) -> Secret {
    secret(metadata, TLS_TYPE, identity_entries(authority))
}

pub fn leaf_secret(mut metadata: ObjectMeta, mounted: &Mounted) -> Secret {
    let Mounted { leaf, trusted, changing_since } = mounted;
    metadata.annotations =
        changing_since.map(|at| [(CHANGING_SINCE.into(), at.to_string())].into());
    secret(metadata, TLS_TYPE, identity_entries(leaf).chain([(CA_CERTIFICATE, trusted.as_str())]))
}

pub fn mounted_in(secret: &Secret) -> Option<Mounted> {
    Some(Mounted {
        leaf: identity_in(secret)?,
        trusted: ca_in(secret)?.into(),
        changing_since: annotation(secret, CHANGING_SINCE),
    })
}

pub fn identity_in(secret: &Secret) -> Option<Identity> {
    Some(Identity {
        certificate: entry(secret, CERTIFICATE)?.into(),
        key: entry(secret, PRIVATE_KEY)?.into(),
    })
}

pub fn secret<'a>(
    metadata: ObjectMeta,
    kind: &str,
    entries: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Secret {
    let data = entries.into_iter().map(|(key, value)| (key.into(), ByteString(value.into())));
    Secret { metadata, type_: Some(kind.into()), data: Some(data.collect()), ..Secret::default() }
}

fn identity_entries(identity: &Identity) -> impl Iterator<Item = (&str, &str)> {
    [(CERTIFICATE, identity.certificate.as_str()), (PRIVATE_KEY, &identity.key)].into_iter()
}

fn annotation<T: FromStr>(secret: &Secret, name: &str) -> Option<T> {
    secret.metadata.annotations.as_ref()?.get(name)?.parse().ok()
}

pub fn entry<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()
}
