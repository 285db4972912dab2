//! What the holder of a valid shared access signature may do.

use crate::model::{Condition, KeyRange, TableName};
use crate::request::{Operation, Write};
use crate::{ErrorCode, Result};

#[derive(Clone, Debug)]
pub struct Grant {
    pub(super) permissions: String,
    pub(super) scope: Scope,
}

#[derive(Clone, Debug)]
pub(super) enum Scope {
    Account { resource_types: String },
    Table { table: TableName, keys: KeyRange },
}

impl Grant {
    /// Checks everything but the entity's key, which an insert reveals only in its body.
    pub fn authorize(&self, operation: &Operation) -> Result<()> {
        let has = |letter| self.permissions.contains(letter);
        // Resource types: `s` is the service, `c` its tables (containers), `o` their entities (objects).
        let (resource_types, entities_of, is_permitted): (&[char], _, _) = match operation {
            // Each operation inside is authorized by itself.
            Operation::Batch => return Ok(()),
            Operation::GetPolicies(_) | Operation::SetPolicies(_) => {
                return Err(ErrorCode::AuthorizationFailure.into());
            }
            Operation::GetServiceProperties | Operation::GetServiceStats => {
                (&['s'], None, has('r'))
            }
            Operation::SetServiceProperties => (&['s'], None, has('w')),
            Operation::ListTables | Operation::GetTable(_) => (&['s', 'c'], None, has('l')),
            Operation::CreateTable => (&['c'], None, has('c') || has('w')),
            Operation::DeleteTable(_) => (&['c'], None, has('d')),
            Operation::GetEntity(table, _) | Operation::QueryEntities(table) => {
                (&['o'], Some(table), has('r'))
            }
            Operation::WriteEntity(table, write) => {
                let is_permitted = match write {
                    Write::Insert => has('a'),
                    Write::Replace(_, Condition::Always) | Write::Merge(_, Condition::Always) => {
                        has('a') && has('u')
                    }
                    Write::Replace(..) | Write::Merge(..) => has('u'),
                    Write::Delete(..) => has('d'),
                };
                (&['o'], Some(table), is_permitted)
            }
        };
        let refusal = match &self.scope {
            Scope::Table { table, .. } if entities_of != Some(table) => {
                ErrorCode::AuthorizationFailure
            }
            Scope::Account { resource_types: granted } if !granted.contains(resource_types) => {
                ErrorCode::AuthorizationResourceTypeMismatch
            }
            _ if !is_permitted => ErrorCode::AuthorizationPermissionMismatch,
            _ => return Ok(()),
        };
        Err(refusal.into())
    }

    /// Whether any change in a batch could be allowed.
    pub fn may_write_entities(&self) -> bool {
        let reaches_entities = match &self.scope {
            Scope::Account { resource_types } => resource_types.contains('o'),
            Scope::Table { .. } => true,
        };
        reaches_entities && self.permissions.contains(['a', 'u', 'd'])
    }

    /// The keys that the holder may touch, if they are limited.
    pub fn keys(&self) -> Option<&KeyRange> {
        match &self.scope {
            Scope::Account { .. } => None,
            Scope::Table { keys, .. } => Some(keys),
        }
    }
}
