//! What happened and how things stand, in words for a person.

use kube::runtime::events::EventType;
use trestle_api::Role;

use crate::crd::{ACCEPT_DATA_LOSS, Persistence};
use crate::owner::{Owner, PartitionName};
use crate::partition::{Health, Loss, Partition, Replica, Step};

const ROLLING_OUT: &str = "RollingOut";

/// Something to tell a person, as an event or as the grounds of a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub severity: EventType,
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity: EventType::Normal, reason, message: message.into() }
    }

    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity: EventType::Warning, reason, message: message.into() }
    }

    /// What to say once `step` is taken.
    pub fn of_step(step: &Step, name: PartitionName) -> Option<Self> {
        const FAILED: &str = "Most founders were lost before an election was seen";
        Some(match step {
            Step::Found(_) => Self::normal("Founding", "Every replica is blank: starting empty."),
            Step::Establish(_) => Self::normal("Founded", "The replicas elected a primary."),
            Step::Adopt(_) => Self::normal("Adopted", "Going on with the replicas' own data."),
            Step::FoundAgain(_) => {
                Self::warning("FoundingAgain", format!("{FAILED}: starting empty."))
            }
            Step::Restart(ordinal) => {
                let pod = name.pod(*ordinal);
                let message = format!("{pod} has no data, and waits for lost replicas.");
                Self::warning("RestartingFounder", message)
            }
            Step::Rescue { from, to } => {
                let (from, to) = (name.pod(*from), name.pod(*to));
                let message = format!("The application in {from} is not ready: trying {to}.");
                Self::warning("MovingPrimary", message)
            }
            Step::HandOver { from, to } => {
                let (from, to) = (name.pod(*from), name.pod(*to));
                Self::normal("HandingOver", format!("{from} is next to be replaced: {to} leads."))
            }
            Step::Evict(ordinal) | Step::Replace(ordinal) => {
                let pod = name.pod(*ordinal);
                Self::normal("ReplacingPod", format!("{pod} has earlier settings: replacing it."))
            }
            Step::Recover(recovery, ordinal) => {
                let (pod, epoch) = (name.pod(*ordinal), recovery.epoch);
                let way = format!("Going on from {pod}, in data-loss epoch {epoch}");
                Self::warning("Recovering", format!("{way}. The latest writes may be lost."))
            }
            Step::StartEmpty(founding) => {
                let way = format!("starting empty, in data-loss epoch {}", founding.epoch);
                Self::warning("StartingEmpty", format!("Every replica lost its data: {way}."))
            }
            Step::DeleteClaim(ordinal) => {
                let pod = name.pod(*ordinal);
                Self::normal("DeletingVolume", format!("{pod} was removed: deleting its volume."))
            }
            Step::RemakeSet => {
                let message = "Making the StatefulSet again, for larger volumes. The pods stay.";
                Self::normal("RemakingStatefulSet", message)
            }
            Step::CloseBudget | Step::Deliver(..) | Step::Resize { .. } | Step::Scale(_) => {
                return None;
            }
        })
    }
}

pub fn explain(health: &Health, name: PartitionName, partition: &Partition) -> Notice {
    let with_unready = |summary: &str| {
        let unready = partition.replicas.iter().filter(|replica| !partition.is_ready(replica));
        let details = unready.map(|replica| match &replica.answer {
            Ok(_) => format!(" {} is not ready ({}).", replica.pod, role_of(replica)),
            Err(silence) => format!(" {} {silence}.", replica.pod),
        });
        details.fold(summary.to_owned(), |message, detail| message + &detail)
    };
    match health {
        Health::Ready => Notice::normal("Ready", "Every replica votes and has caught up."),
        Health::Starting => Notice::normal("Starting", with_unready("Waiting for the replicas.")),
        Health::Degraded => Notice::normal("Degraded", with_unready("Serving with a majority.")),
        Health::RollingOut => {
            let unproven = partition.unproven().filter(|_| partition.application.is_some());
            let unproven = unproven.map(|replica| {
                format!(" The new application in {} has yet to be ready.", replica.pod)
            });
            let message = with_unready("Replacing the pods one at a time.");
            Notice::normal(ROLLING_OUT, message + &unproven.unwrap_or_default())
        }
        Health::ApplicationNotReady => {
            let pod = partition.primary().map_or("", |primary| &primary.pod);
            let message = format!("The storage works, but the application in {pod} is not ready.");
            Notice::warning("ApplicationNotReady", message)
        }
        Health::NoQuorum => {
            Notice::warning("NoQuorum", with_unready("No majority follows a primary."))
        }
        Health::Hibernated => Notice::normal("Hibernated", "The spec asks for no pods."),
        Health::Scaling => {
            let summary = format!("Going to {} replicas.", partition.wanted_replicas);
            Notice::normal("Scaling", with_unready(&summary))
        }
        Health::ForeignData(ordinals) => {
            let pods: Vec<_> = ordinals.iter().map(|&ordinal| name.pod(ordinal)).collect();
            let pods = pods.join(", ");
            Notice::warning("ForeignData", format!("The data in {pods} has another origin."))
        }
        Health::DataLost => {
            let lost = "A majority of the replicas lost their data, so nothing is served.";
            let message = way_on(name, partition).map(|way| format!("{lost} {way}"));
            Notice::warning("DataLost", message.unwrap_or_else(|| with_unready(lost)))
        }
    }
}

fn way_on(name: PartitionName, partition: &Partition) -> Option<String> {
    let (step, loss) = partition.way_on()?;
    let way = match step {
        Step::Recover(_, survivor) => format!("go on from {}", name.pod(survivor)),
        _ => "start empty".into(),
    };
    Some(match partition.persistence {
        Persistence::Volatile => format!("They will {way}."),
        Persistence::Persisted => format!("To {way}: {}", accepting(name, loss)),
    })
}

pub fn explain_loss(name: PartitionName, loss: Loss) -> Notice {
    let epoch = loss.epoch;
    let news = format!("Data-loss epoch {epoch} began after some or all of the data was lost");
    Notice::warning("Recovered", format!("{news}. To clear this: {}", accepting(name, loss)))
}

fn accepting(name: PartitionName, loss: Loss) -> String {
    let Owner { kind, name, namespace, .. } = name.owner;
    let resource = format!("-n {namespace} {}/{name}", kind.to_lowercase());
    format!("kubectl annotate --overwrite {resource} {ACCEPT_DATA_LOSS}={loss}")
}

pub fn explain_outdated(pods: &[&str]) -> Notice {
    if pods.is_empty() {
        return Notice::normal("UpToDate", "Every pod has the current settings.");
    }
    Notice::normal(ROLLING_OUT, format!("{} have earlier settings.", pods.join(", ")))
}

pub fn explain_spread(crowd: &[&Replica]) -> Notice {
    let Some(node) = crowd.first().and_then(|it| it.node.as_ref()) else {
        return Notice::normal("Spread", "A majority would outlast the loss of any one node.");
    };
    let risk = "and the other replicas are no majority";
    Notice::warning("SharedNode", format!("{} are on the node {node}, {risk}.", pods_of(crowd)))
}

pub fn explain_drains(partition: &Partition, unready: &[&Replica]) -> Notice {
    if unready.is_empty() {
        return Notice::normal("Drainable", "The disruption budget lets any one pod go.");
    }
    let (reason, what) = if unready.iter().all(|replica| partition.is_ready(replica)) {
        ("ApplicationBlocksDrains", "application")
    } else {
        ("ReplicaAway", "replica")
    };
    let cause = format!("The {what} is not ready in {}", pods_of(unready));
    Notice::normal(reason, format!("{cause}, so no other pod can be evicted."))
}

fn pods_of(replicas: &[&Replica]) -> String {
    replicas.iter().map(|replica| replica.pod.as_str()).collect::<Vec<_>>().join(", ")
}

pub fn role_of(replica: &Replica) -> &'static str {
    replica.status().map_or("unknown", |status| match status.role {
        Role::Blank => "blank",
        Role::Learner => "learner",
        Role::Secondary => "secondary",
        Role::Candidate => "candidate",
        Role::Primary => "primary",
    })
}
