//! Who is calling. This is the only place that looks at credentials.

use aws_lc_rs::hmac;
use trestle_odata::Result;
use trestle_odata::auth::{Circumstances, Grant, Keyring, Sas, shared_key};
use trestle_odata::model::{EntityKey, KeyRange};
use trestle_odata::request::{Operation, SasFields};
use trestle_routing::{Consistency, Session};
use trestle_tables::Tables;

use super::exchange::Exchange;
use crate::account::Account;

pub enum Caller {
    /// Holds an account key, and may do anything.
    Owner,
    /// Holds a shared access signature.
    Delegate(Grant),
}

impl Caller {
    pub async fn authenticate(exchange: &Exchange<'_>) -> Result<Self> {
        let head = exchange.head;
        match &head.options.sas {
            Some(fields) if head.headers.authorization.is_none() => {
                Self::from_sas(exchange, fields).await
            }
            _ => shared_key::verify(head, exchange.account, exchange.now()).map(|()| Self::Owner),
        }
    }

    async fn from_sas(exchange: &Exchange<'_>, fields: &SasFields<'_>) -> Result<Self> {
        let sas = Sas::verify(fields, exchange.account)?;
        // Reading its policy can take a while, and a crowded port does not wait for strangers.
        exchange.connection.seat.inspect(|seat| seat.vouch());
        // Read afresh, also for a stale read: deleting a policy revokes its tokens at once.
        let current = Session { consistency: Consistency::Linearizable, ..exchange.tables.0 };
        let settings = match sas.policy_table() {
            Some(table) => Tables(current).settings(table).await?,
            None => None,
        };
        let policies = settings.map(|settings| settings.policies).unwrap_or_default();
        let connection = exchange.connection;
        let circumstances = Circumstances {
            now: exchange.now(),
            client: connection.remote.ip(),
            is_https: connection.tls,
        };
        sas.grant(&policies, circumstances).map(Self::Delegate)
    }

    pub fn authorize(&self, operation: &Operation) -> Result<()> {
        match self {
            Self::Owner => Ok(()),
            Self::Delegate(grant) => grant.authorize(operation),
        }
    }

    pub fn may_write_entities(&self) -> bool {
        match self {
            Self::Owner => true,
            Self::Delegate(grant) => grant.may_write_entities(),
        }
    }

    /// The keys that exist, as far as this caller is concerned.
    pub fn keys(&self) -> Option<&KeyRange> {
        match self {
            Self::Owner => None,
            Self::Delegate(grant) => grant.keys(),
        }
    }

    pub fn reaches(&self, key: &EntityKey) -> bool {
        self.keys().is_none_or(|keys| keys.contains(key))
    }
}

impl Keyring for Account {
    fn account(&self) -> &str {
        &self.name
    }

    fn any_key(&self, test: impl FnMut(&hmac::Key) -> bool) -> bool {
        self.keys().iter().map(|key| &key.hmac).any(test)
    }
}
