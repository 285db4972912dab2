//! openraft's own storage suites, on the log and the store of each mode.

use std::io;

use openraft::StorageError;
use openraft::testing::log::{ApplicationStoreBuilder, ApplicationSuite, StoreBuilder, Suite};
use tempfile::TempDir;
use trestle_api::Persistence;
use trestle_store::KeyspaceId;

use super::entry;
use crate::log::Log;
use crate::raft::{Entry, Types};
use crate::state_machine::StateMachine;
use crate::{Budget, storage};

const ENTRIES: u8 = 9;

struct Builder(Persistence);

impl StoreBuilder<Types, Log, StateMachine, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, Log, StateMachine), StorageError<Types>> {
        let folder = tempfile::tempdir().unwrap();
        let data_dir = (self.0 == Persistence::Persisted).then(|| folder.path());
        let storage::Storage { log, store, .. } =
            storage::open_as_it_is(data_dir, 0, Budget::new(self.0, 0).store).unwrap();
        Ok((folder, log, StateMachine::new(store, 0).unwrap()))
    }
}

impl ApplicationStoreBuilder<Types, Log, StateMachine, TempDir> for Builder {
    type State = Vec<u8>;

    fn entries(&self) -> Vec<Entry> {
        (0..ENTRIES).map(|index| entry(1, index.into(), vec![index])).collect()
    }

    fn expected_responses(&self) -> Vec<()> {
        vec![(); ENTRIES.into()]
    }

    fn expected_state(&self) -> Vec<u8> {
        (0..ENTRIES).collect()
    }

    async fn read_state(&self, machine: &mut StateMachine) -> io::Result<Vec<u8>> {
        let view = machine.store.view();
        let rows = view.scan(KeyspaceId::SETTINGS, ..).unwrap();
        Ok(rows.map(|row| row.unwrap().1.value()[0]).collect())
    }
}

async fn passes_both_suites(persistence: Persistence) {
    Suite::test_all(Builder(persistence)).await.unwrap();
    ApplicationSuite::test_all(&Builder(persistence)).await.unwrap();
}

#[tokio::test]
async fn persisted() {
    passes_both_suites(Persistence::Persisted).await;
}

#[tokio::test]
async fn volatile() {
    passes_both_suites(Persistence::Volatile).await;
}
