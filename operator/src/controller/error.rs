//! Why a pass ends early.

use trestle_client::peer;
use trestle_client::tls::CertificateError;

use crate::notice::Notice;
use crate::template::Mistake;

/// No variant holds an object's contents: these texts go into logs, events and conditions.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{kind} {name} exists and does not belong to this resource.")]
    Foreign { kind: &'static str, name: String },
    #[error("Waiting for the earlier {kind} {name} to be deleted.")]
    Leaving { kind: &'static str, name: String },
    #[error("Secret {0} is gone, and a new one would lock every application out. Restore it.")]
    SecretLost(String),
    #[error("Secret {0}, which the spec names, does not exist.")]
    SecretMissing(String),
    #[error("The spec says paused: nothing is changed, and no certificate is renewed.")]
    Paused,
    #[error("{kind} {name} does not hold {expected}.")]
    Unreadable { kind: &'static str, name: String, expected: &'static str },
    #[error("The certificate in Secret {name} {flaw}, so it is not served.")]
    UnfitCertificate { name: String, flaw: String },
    #[error("{pod} is next to be replaced, but cannot be evicted: {why}")]
    NotEvicted { pod: String, why: String },
    #[error(transparent)]
    Template(#[from] Mistake),
    #[error("Kubernetes refused: {0}")]
    Refused(String),
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("cannot use the peer certificate: {0}")]
    PeerCertificate(#[from] CertificateError),
    #[error("A call to {pod} failed, and will be made again: {source}.")]
    Call { pod: String, source: peer::Error },
    #[error("another writer came first")]
    Raced,
    #[error(transparent)]
    Kubernetes(kube::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => match status.code {
                409 => Self::Raced,
                400 | 403 | 422 => Self::Refused(status.message),
                _ => Self::Kubernetes(kube::Error::Api(status)),
            },
            other => Self::Kubernetes(other),
        }
    }
}

impl Error {
    /// What to put in the status, unless trying again will probably do.
    pub fn obstacle(&self) -> Option<Notice> {
        let message = self.to_string();
        Some(match self {
            Self::Leaving { .. } => Notice::normal("WaitingForDeletion", message),
            Self::Foreign { .. } => Notice::warning("NameConflict", message),
            Self::SecretLost(_) => Notice::warning("SecretLost", message),
            Self::SecretMissing(_) => Notice::warning("SecretMissing", message),
            Self::Paused => Notice::normal("Paused", message),
            Self::Unreadable { .. } => Notice::warning("UnreadableObject", message),
            Self::UnfitCertificate { .. } => Notice::warning("UnfitCertificate", message),
            Self::NotEvicted { .. } => Notice::normal("EvictionRefused", message),
            Self::Template(_) => Notice::warning("InvalidTemplate", message),
            Self::Refused(_) => Notice::warning("Refused", message),
            Self::Issue(_) | Self::PeerCertificate(_) => Notice::warning("BadCertificate", message),
            // Or a recovery that keeps failing would leave the status as it was before the loss.
            Self::Call { .. } => Notice::warning("CallFailed", message),
            Self::Raced | Self::Kubernetes(_) => return None,
        })
    }
}
