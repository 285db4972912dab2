//! Collections themselves. Each has an entry in the catalog of keyspaces, and a row in a keyspace
//! of names and kinds, which can be counted and followed like any dictionary.

use bytes::Bytes;
use trestle_api::collections::{self, CollectionList, Kind, Outcome};
use trestle_api::{ErrorCode, Problem, limits};
use trestle_routing::refusal::{Decision, problem, refuse};
use trestle_routing::{Error, LockMode, Session, Transaction, off_runtime};
use trestle_store::{Features, Keyspace, KeyspaceId, View};
use trestle_temporal::{Family, Subject};

pub(crate) struct Collection<'n> {
    pub name: &'n str,
    pub kind: Kind,
    pub keyspace: Keyspace,
}

/// Tables start with another byte, so a table and a collection can share a name.
pub(crate) fn catalog_name(name: &str) -> Vec<u8> {
    [b"c", name.as_bytes()].concat()
}

/// The dictionary of this name.
pub fn subject(name: String) -> Subject {
    Subject { family: Family::Dictionary, catalog_name: catalog_name(&name), name }
}

fn kind_from(stored: &[u8]) -> Result<Kind, Error> {
    Kind::from_name(stored)
        .ok_or_else(|| Error::Internal("a collection is of an unknown kind".into()))
}

impl<'n> Collection<'n> {
    pub fn in_view(view: &View, name: &'n str) -> Decision<Self> {
        Self::of(name, view.keyspace(&catalog_name(name))?)
    }

    pub async fn locked(
        transaction: &mut Transaction,
        name: &'n str,
        mode: LockMode,
    ) -> Decision<Self> {
        Self::of(name, transaction.keyspace(&catalog_name(name), mode).await?)
    }

    fn of(name: &'n str, keyspace: Option<Keyspace>) -> Decision<Self> {
        let keyspace = keyspace.ok_or_else(|| {
            refuse(ErrorCode::CollectionNotFound, format!("there is no collection named {name:?}"))
        })?;
        Ok(Self { name, kind: kind_from(&keyspace.settings)?, keyspace })
    }

    pub fn expect(self, kinds: &[Kind]) -> Decision<Self> {
        if kinds.contains(&self.kind) {
            return Ok(self);
        }
        let Self { name, kind, .. } = self;
        Err(refuse(ErrorCode::WrongKind, format!("{name:?} is a {kind}, not a {}", kinds[0])))
    }
}

pub(crate) async fn create(
    transaction: &mut Transaction,
    name: &str,
    kind: Kind,
) -> Decision<Outcome> {
    let catalog_name = catalog_name(name);
    // One that is there is found under a shared lock, so that asking never waits for its users.
    let is_there = transaction.latest().keyspace(&catalog_name)?.is_some();
    let mode = if is_there { LockMode::Shared } else { LockMode::Update };
    if let Some(keyspace) = transaction.keyspace(&catalog_name, mode).await? {
        return Collection::of(name, Some(keyspace))?.expect(&[kind]).map(|_| Outcome::Done);
    }
    let kind = Bytes::from_static(kind.as_str().as_bytes());
    transaction.create_keyspace(&catalog_name, Features::COUNTED, kind.clone()).await?;
    transaction.put(&Keyspace::COLLECTIONS, name.as_bytes(), kind).await?;
    // Afterwards, so that of two transactions at once at least one sees the other.
    if transaction.most_collections()? > limits::COLLECTIONS {
        let detail = format!("a partition holds at most {} collections", limits::COLLECTIONS);
        return Err(refuse(ErrorCode::TooManyCollections, detail));
    }
    Ok(Outcome::Created)
}

pub(crate) async fn remove(transaction: &mut Transaction, name: &str) -> Decision<Outcome> {
    let collection = Collection::locked(transaction, name, LockMode::Exclusive).await?;
    if collection.keyspace.features.history.is_on() {
        let detail =
            format!("removing {name:?} would remove its history; switch versioning off first");
        return Err(refuse(ErrorCode::Versioned, detail));
    }
    transaction.drop_keyspace(&catalog_name(name), &collection.keyspace).await?;
    transaction.delete(&Keyspace::COLLECTIONS, name.as_bytes()).await?;
    Ok(Outcome::Done)
}

pub(crate) async fn clear(transaction: &mut Transaction, name: &str) -> Decision<Outcome> {
    let collection = Collection::locked(transaction, name, LockMode::Exclusive).await?;
    if collection.keyspace.features.history.is_kept(transaction.now()) {
        let detail = format!(
            "clearing {name:?} would remove its history; remove its keys, or switch versioning off \
             and purge first"
        );
        return Err(refuse(ErrorCode::Versioned, detail));
    }
    transaction.clear_keyspace(&catalog_name(name), &collection.keyspace).await?;
    Ok(Outcome::Done)
}

pub async fn describe(
    session: Session<'_>,
    name: String,
) -> Result<collections::Collection, Problem> {
    let kind = Collection::in_view(&session.view().await?, &name).map_err(problem)?.kind;
    Ok(collections::Collection { name, kind })
}

/// In the order of their names.
pub async fn list(session: Session<'_>) -> Result<CollectionList, Problem> {
    let view = session.view().await?;
    let list = off_runtime(move || {
        let describe = |found: Result<(Bytes, trestle_store::Row), _>| {
            let (name, row) = found?;
            let name = String::from_utf8_lossy(&name).into_owned();
            Ok::<_, Error>(collections::Collection { name, kind: kind_from(row.value())? })
        };
        Ok(view.scan(KeyspaceId::COLLECTIONS, ..)?.map(describe).collect::<Result<_, _>>()?)
    });
    list.await.map(|collections| CollectionList { collections }).map_err(problem)
}
