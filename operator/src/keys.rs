//! The two account keys. Both are always valid, so applications can move from one to the other.
//!
//! `held` is the key that applications were last given: the one in the connection Secret.

use k8s_openapi::jiff::Timestamp;

use crate::TIME_TO_SPREAD;
use crate::crd::{KeyName, Keys};

/// Not `Debug`, so that no log can hold a key.
#[derive(Clone, PartialEq, Eq)]
pub struct KeyRing {
    /// In the order of [`KeyName::BOTH`].
    pub keys: [String; 2],
    /// When each was last replaced.
    pub replaced: [Option<Timestamp>; 2],
    /// The spec's count, when it was last acted on. A restored Secret may no longer say.
    pub retirements: Option<u32>,
}

impl KeyRing {
    pub fn key(&self, name: KeyName) -> &str {
        &self.keys[name as usize]
    }

    /// Tells a key from the earlier ones of its name, and gives nothing of it away.
    pub fn mark(&self, name: KeyName) -> String {
        let since = self.replaced[name as usize].map(|at| format!("@{at}"));
        format!("{}{}", name.as_str(), since.unwrap_or_default())
    }

    /// The mark for pods that start now. They get the held key, so while that is none of the ring's,
    /// the `running` mark stays.
    pub fn mark_of_pods(&self, held: Option<KeyName>, running: Option<&str>) -> Option<String> {
        held.map(|held| self.mark(held)).or_else(|| running.map(Into::into))
    }

    /// A user's two keys may be the same, and then it is the active one.
    pub fn name_of(&self, key: &str, spec: &Keys) -> Option<KeyName> {
        [spec.active, spec.active.other()].into_iter().find(|&name| self.key(name) == key)
    }

    /// The key to give to applications: the active one, unless replicas may know only the other, or
    /// the change is refused.
    pub fn carried(&self, spec: &Keys, held: Option<KeyName>, now: Timestamp) -> KeyName {
        let is_new = |name: KeyName| {
            self.replaced[name as usize].is_some_and(|at| now.duration_since(at) < TIME_TO_SPREAD)
        };
        let (active, other) = (spec.active, spec.active.other());
        let is_too_soon = is_new(active) && !is_new(other);
        if is_too_soon || self.would_retire_held_key(spec, held) { other } else { active }
    }

    pub fn holding(&self, keys: [String; 2], now: Timestamp) -> Self {
        let replaced =
            [0, 1].map(|i| if keys[i] == self.keys[i] { self.replaced[i] } else { Some(now) });
        Self { keys, replaced, retirements: self.retirements }
    }

    pub fn owes_retirement(&self, spec: &Keys) -> bool {
        spec.secret_name.is_none() && self.retirements.is_some_and(|done| spec.retirements > done)
    }

    /// As when both fields changed between two passes. Nobody can then have moved to the active key.
    pub fn would_retire_held_key(&self, spec: &Keys, held: Option<KeyName>) -> bool {
        self.owes_retirement(spec) && held == Some(spec.active.other())
    }

    /// With the spec's count acted on, or `None` unless the key that stays is the one that is held.
    pub fn after_retirement(
        &self,
        spec: &Keys,
        held: Option<KeyName>,
        new_key: String,
        now: Timestamp,
    ) -> Option<Self> {
        let mut keys = self.keys.clone();
        if self.owes_retirement(spec) {
            if held != Some(spec.active) || self.carried(spec, held, now) != spec.active {
                return None;
            }
            keys[spec.active.other() as usize] = new_key;
        }
        // A lowered count is followed too, or raising it again would retire nothing.
        Some(Self { retirements: Some(spec.retirements), ..self.holding(keys, now) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crd::KeyName::{Key1, Key2};
    use crate::fixtures::{NOW, key_ring};

    fn spec(active: KeyName, retirements: u32) -> Keys {
        Keys { active, retirements, secret_name: None }
    }

    fn after(ring: &KeyRing, spec: &Keys, held: KeyName) -> Option<KeyRing> {
        ring.after_retirement(spec, Some(held), "new".into(), NOW)
    }

    #[test]
    fn the_old_key_lasts_until_it_is_retired_and_is_retired_once() {
        let ring = key_ring(["one", "two"]);
        assert_eq!(ring.carried(&spec(Key2, 0), Some(Key1), NOW), Key2);
        assert!(after(&ring, &spec(Key2, 0), Key2) == Some(ring.clone()));
        let retired = after(&ring, &spec(Key2, 1), Key2).unwrap();
        assert_eq!(retired.keys, ["new", "two"]);
        assert!(!retired.owes_retirement(&spec(Key2, 1)));
    }

    #[test]
    fn a_change_of_key_and_a_retirement_together_do_nothing_however_long_they_stand() {
        let (ring, both) = (key_ring(["one", "two"]), spec(Key2, 1));
        assert!(ring.would_retire_held_key(&both, Some(Key1)));
        assert_eq!(ring.carried(&both, Some(Key1), NOW), Key1);
        assert!(after(&ring, &both, Key1).is_none());
        assert!(ring.after_retirement(&both, None, "new".into(), NOW).is_none());
    }

    #[test]
    fn a_new_key_is_not_handed_out_nor_the_other_retired_before_replicas_know_it() {
        let ring = after(&key_ring(["one", "two"]), &spec(Key2, 1), Key2).unwrap();
        assert_eq!(ring.carried(&spec(Key1, 1), Some(Key2), NOW), Key2);
        assert!(after(&ring, &spec(Key1, 2), Key2).is_none());
        assert_eq!(ring.carried(&spec(Key1, 1), Some(Key2), NOW + TIME_TO_SPREAD), Key1);
    }

    #[test]
    fn pods_are_marked_with_a_replaced_key_only_once_it_is_held() {
        let ring = key_ring(["one", "two"]);
        assert_eq!(ring.mark_of_pods(Some(Key1), None).unwrap(), "key1");
        let ring = ring.holding(["three".into(), "four".into()], NOW);
        let mark = |held| ring.mark_of_pods(ring.name_of(held, &spec(Key1, 0)), Some("key1"));
        assert_eq!(mark("one").unwrap(), "key1");
        assert_eq!(mark("three").unwrap(), format!("key1@{NOW}"));
    }

    #[test]
    fn a_ring_that_has_lost_its_count_takes_the_specs_and_retires_nothing() {
        let ring = KeyRing { retirements: None, ..key_ring(["one", "two"]) };
        let counted = after(&ring, &spec(Key2, 3), Key2).unwrap();
        assert!(counted.keys == ring.keys && counted.owes_retirement(&spec(Key2, 4)));
    }

    #[test]
    fn a_lowered_count_and_the_users_own_keys_retire_nothing() {
        let ring = KeyRing { retirements: Some(3), ..key_ring(["one", "two"]) };
        let lowered = after(&ring, &spec(Key1, 0), Key1).unwrap();
        assert!(lowered.keys == ring.keys && lowered.owes_retirement(&spec(Key1, 1)));
        let own = Keys { secret_name: Some("mine".into()), ..spec(Key1, 4) };
        assert_eq!(after(&ring, &own, Key1).unwrap().keys, ring.keys);
    }
}
