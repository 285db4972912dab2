//! Keeps the Secret of account keys that the replicas mount.

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::credentials::{IfMissing, unreadable};
use super::error::Error;
use super::pass::Pass;
use crate::crd::KeyName;
use crate::keys::KeyRing;
use crate::notice::Notice;
use crate::objects;

pub struct StoredKeys {
    secret: Secret,
    pub ring: KeyRing,
    /// The connection Secret at the start of the pass, and the key in it.
    pub connection: Option<Secret>,
    pub held: Option<KeyName>,
}

impl StoredKeys {
    /// Whether the connection Secret had a key that has been replaced.
    pub fn is_held_key_dead(&self) -> bool {
        self.connection.is_some() && self.held.is_none()
    }

    /// `running` is the StatefulSet's mark, and `next` the key that the connection Secret is to get.
    pub fn mark_of_pods(&self, running: Option<&str>, next: KeyName) -> String {
        self.ring.mark_of_pods(self.held, running).unwrap_or_else(|| {
            // Pods that may start with a dead key must not pass for having its successor.
            if self.is_held_key_dead() { next.as_str().into() } else { self.ring.mark(next) }
        })
    }
}

impl Pass<'_> {
    /// The user's keys are copied, so a change of source restarts nothing and a bad key reaches no
    /// replica.
    pub(super) async fn keys(&self, if_missing: IfMissing) -> Result<StoredKeys, Error> {
        let (owner, spec) = (self.objects.owner, &self.spec.keys);
        let given = match &spec.secret_name {
            Some(name) => Some(read(&self.users_secret(name).await?)?.keys),
            None => None,
        };
        let generate = || {
            let keys = given.clone().unwrap_or_else(|| [(); 2].map(|()| objects::new_key()));
            let ring = KeyRing { keys, replaced: [None; 2], retirements: Some(spec.retirements) };
            Ok(objects::keys_secret(owner, &ring))
        };
        let if_missing = if given.is_some() { IfMissing::Generate } else { if_missing };
        let mut secret = self.generated_once(&owner.keys_secret(), if_missing, generate).await?;
        if let Some(given) = given {
            secret = self.store(&secret, &read(&secret)?.holding(given, self.now)).await?;
        }
        let (ring, connection) =
            (read(&secret)?, self.objects.get(&owner.connection_secret()).await?);
        let held =
            connection.as_ref().and_then(|it| ring.name_of(objects::account_key_in(it)?, spec));
        Ok(StoredKeys { secret, ring, connection, held })
    }

    /// Says why, if the keys are not as the spec says afterwards. `is_old_key_in_use` is whether an
    /// application of ours may still hold the key that is not active.
    pub(super) async fn retire_key(
        &self,
        StoredKeys { secret, ring, held, .. }: &StoredKeys,
        is_old_key_in_use: bool,
    ) -> Result<Option<Notice>, Error> {
        let (spec, held) = (&self.spec.keys, *held);
        let pending = |message| Ok(Some(Notice::normal("RotatingKeys", message)));
        let (active, other) = (spec.active.as_str(), spec.active.other().as_str());
        if ring.would_retire_held_key(spec, held) {
            let count = ring.retirements.unwrap_or_default();
            let remedy = format!("Set keys.retirements back to {count} until they have {active}");
            let message = format!("Applications were last given {other}, so it stays. {remedy}.");
            return Ok(Some(Notice::warning("KeyInUse", message)));
        }
        if is_old_key_in_use && ring.owes_retirement(spec) {
            return pending(format!("{other} is retired once every pod has {active}."));
        }
        if let Some(ring) = ring.after_retirement(spec, held, objects::new_key(), self.now) {
            self.store(secret, &ring).await?;
        }
        if ring.carried(spec, held, self.now) != spec.active {
            let when = "once every replica can have read it";
            return pending(format!("{active} is new, and is handed out {when}."));
        }
        Ok(None)
    }

    async fn store(&self, secret: &Secret, ring: &KeyRing) -> Result<Secret, Error> {
        let stored = read(secret)?;
        if *ring == stored {
            return Ok(secret.clone());
        }
        let Secret { metadata, data, .. } = objects::keys_secret(self.objects.owner, ring);
        let patch = json!({"metadata": {"annotations": metadata.annotations}, "data": data});
        let secret = self.objects.amend(secret, patch).await?;
        if ring.keys != stored.keys {
            let message = "An account key was replaced. Replicas follow within two minutes.";
            self.announce(Notice::normal("KeyReplaced", message)).await;
        }
        Ok(secret)
    }
}

fn read(secret: &Secret) -> Result<KeyRing, Error> {
    objects::key_ring_in(secret).ok_or_else(|| unreadable(secret, "key1 and key2 in base64"))
}
