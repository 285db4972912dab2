//! What a pass found, as a status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::core::Selector;

use crate::crd::{Binding, MemberStatus, Status};
use crate::notice::{
    Notice, explain, explain_drains, explain_loss, explain_outdated, explain_spread, role_of,
};
use crate::owner::PartitionName;
use crate::partition::{Health, Partition, Record};

/// The resource is all that its spec asks for.
const READY: &str = "Ready";
/// It takes reads and writes.
const AVAILABLE: &str = "Available";
const DATA_LOST: &str = "DataLost";
/// Every pod was made from the current template.
const UP_TO_DATE: &str = "UpToDate";
/// No one node holds so many replicas that a majority depends on it.
const SPREAD: &str = "Spread";
/// Any one pod can be evicted.
const DRAINABLE: &str = "Drainable";

/// A new status in the making.
pub struct Report<'a> {
    previous: &'a Status,
    now: Timestamp,
    pub status: Status,
    /// The event to raise, if the reason of `Ready` has changed.
    pub news: Option<Notice>,
}

impl<'a> Report<'a> {
    pub fn new(previous: &'a Status, generation: Option<i64>, now: Timestamp) -> Self {
        let status = Status {
            observed_generation: generation,
            binding: previous.binding.clone(),
            replicas: previous.replicas,
            selector: previous.selector.clone(),
            image: previous.image.clone(),
            data_loss_epoch: previous.data_loss_epoch,
            tenure: previous.tenure.clone(),
            ..Status::default()
        };
        Self { previous, now, status, news: None }
    }

    /// For a pass that got as far as asking the replicas. `rejection` is why the pods could not be
    /// given the spec's settings.
    pub fn observed(
        mut self,
        name: PartitionName,
        partition: &Partition,
        rejection: Option<&Notice>,
    ) -> Self {
        let health = partition.health();
        let notice = explain(&health, name, partition);
        let primary = partition.primary().filter(|_| partition.is_established());
        // What keeps the storage from serving matters more.
        let shown = rejection.filter(|_| primary.is_some() || health == Health::Starting);
        self.set_ready(health == Health::Ready && shown.is_none(), shown.unwrap_or(&notice));

        let serving = Notice::normal("HasQuorum", "A majority follows the primary.");
        let availability = if primary.is_some() { &serving } else { &notice };
        self.set(AVAILABLE, Some(primary.is_some()), availability);
        match partition.unaccepted_loss() {
            _ if health == Health::DataLost => self.set(DATA_LOST, Some(true), &notice),
            Some(loss) => self.set(DATA_LOST, Some(true), &explain_loss(name, loss)),
            None => self.set(DATA_LOST, primary.map(|_| false), availability),
        }

        if let Some(rejection) = rejection {
            self.set(UP_TO_DATE, Some(false), rejection);
        } else if let Some(outdated) = outdated_pods(partition) {
            self.set(UP_TO_DATE, Some(outdated.is_empty()), &explain_outdated(&outdated));
        } else {
            let waiting = "Waiting for Kubernetes to see the current settings.";
            self.set(UP_TO_DATE, None, &Notice::normal("Pending", waiting));
        }
        self.set_exposure(partition);

        let members = partition.replicas.iter().map(|replica| MemberStatus {
            pod: replica.pod.clone(),
            role: role_of(replica).into(),
            ready: partition.is_ready(replica),
            lag: partition.lag(replica),
            application_ready: partition.application.as_ref().map(|_| replica.instance.is_ready()),
        });
        self.status.members = members.collect();
        self.status.ready_replicas = Some(self.status.members.iter().filter(|m| m.ready).count());
        self.status.replicas = Some(partition.pod_count());
        self.status.selector = Some(Selector::from_iter(name.selector()).to_string());
        self.status.primary = primary.map(|replica| replica.pod.clone());
        self.status.tenure = partition.next_tenure();
        if let Some(Record::Established { epoch, .. }) = partition.record {
            self.status.data_loss_epoch = Some(epoch);
            self.status.binding = Some(Binding { name: name.owner.connection_secret() });
        }
        self
    }

    pub fn with_image(mut self, image: Option<String>) -> Self {
        self.status.image = image;
        self
    }

    /// For a pass that `obstacle` stopped short. The replicas may well be serving.
    pub fn stopped(mut self, obstacle: &Notice) -> Self {
        self.set_ready(false, obstacle);
        for kind in [AVAILABLE, DATA_LOST, UP_TO_DATE, SPREAD, DRAINABLE] {
            // A loss stays on show until it is accepted.
            match self.earlier(kind).filter(|it| kind == DATA_LOST && it.status == "True") {
                Some(loss) => self.status.conditions.push(loss.clone()),
                None => self.set(kind, None, obstacle),
            }
        }
        self
    }

    /// Neither bears on `Ready`: a cluster may have one node, and an application stand by.
    fn set_exposure(&mut self, partition: &Partition) {
        if let Some(crowd) = partition.crowd() {
            self.set(SPREAD, Some(crowd.is_empty()), &explain_spread(&crowd));
        } else {
            self.set(SPREAD, None, &Notice::normal("Pending", "Not every replica has a node."));
        }
        let unready: Vec<_> = partition.unready_pods().collect();
        self.set(DRAINABLE, Some(unready.is_empty()), &explain_drains(partition, &unready));
    }

    fn set_ready(&mut self, is_ready: bool, notice: &Notice) {
        if self.earlier(READY).is_none_or(|earlier| earlier.reason != notice.reason) {
            self.news = Some(notice.clone());
        }
        self.set(READY, Some(is_ready), notice);
    }

    fn set(&mut self, kind: &str, holds: Option<bool>, notice: &Notice) {
        let status = match holds {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        let unchanged = self.earlier(kind).filter(|earlier| earlier.status == status);
        let since = unchanged.map_or(Time(self.now), |same| same.last_transition_time.clone());
        self.status.conditions.push(Condition {
            type_: kind.into(),
            status: status.into(),
            reason: notice.reason.into(),
            message: notice.message.clone(),
            observed_generation: self.status.observed_generation,
            last_transition_time: since,
        });
    }

    fn earlier(&self, kind: &str) -> Option<&'a Condition> {
        self.previous.conditions.iter().find(|condition| condition.type_ == kind)
    }
}

fn outdated_pods(partition: &Partition) -> Option<Vec<&str>> {
    let mut pods = Vec::new();
    for replica in &partition.replicas {
        if replica.is_outdated? {
            pods.push(replica.pod.as_str());
        }
    }
    Some(pods)
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;
    use k8s_openapi::jiff::SignedDuration;

    use super::*;
    use crate::fixtures::Seen::*;
    use crate::fixtures::{NOW, Seen, established, owner, partition, ready, service, unready};

    const WHOLE: [Seen; 3] = [Secondary, Primary, Secondary];

    /// The status after a pass `minutes` from now, and the reason of its event.
    fn pass(previous: &Status, minutes: i64, seen: [Seen; 3]) -> (Status, Option<&'static str>) {
        let report = Report::new(previous, Some(1), NOW + SignedDuration::from_mins(minutes))
            .observed(owner().partition(0), &partition(Some(established()), &seen), None);
        (report.status, report.news.map(|news| news.reason))
    }

    fn yaml(status: &Status) -> String {
        serde_yaml::to_string(status).unwrap()
    }

    #[test]
    fn a_pass_that_sees_nothing_new_changes_nothing() {
        let (first, news) = pass(&Status::default(), 0, WHOLE);
        assert_eq!(news, Some("Ready"));
        let stored = serde_yaml::from_str(&yaml(&first)).unwrap();
        assert_eq!(pass(&stored, 1, WHOLE), (first, None));
    }

    #[test]
    fn degraded() {
        let (ready, _) = pass(&Status::default(), 0, WHOLE);
        let (status, news) = pass(&ready, 1, [Secondary, Primary, Silent]);
        assert_eq!(news, Some("Degraded"));
        assert_snapshot!(yaml(&status));
    }

    #[test]
    fn data_lost() {
        let (ready, _) = pass(&Status::default(), 0, WHOLE);
        let (status, news) = pass(&ready, 1, [Replaced; 3]);
        assert_eq!(news, Some("DataLost"));
        assert_snapshot!(yaml(&status));
    }

    #[test]
    fn a_loss_stays_on_show_beside_ready_replicas_and_through_a_stopped_pass() {
        let record = Record::Established { cluster: 0xc1.into(), epoch: 2 };
        let Report { status, .. } = Report::new(&Status::default(), Some(1), NOW).observed(
            owner().partition(0),
            &partition(Some(record), &WHOLE),
            None,
        );
        let [ready, _, loss, ..] = &status.conditions[..] else { panic!() };
        assert_eq!([&ready.status, &loss.status, &loss.reason], ["True", "True", "Recovered"]);
        assert!(loss.message.ends_with("orders trestle.dev/accept-data-loss=00000000000000c1/2"));
        let paused = Report::new(&status, Some(1), NOW).stopped(&Notice::normal("Paused", ""));
        assert_eq!(paused.status.conditions[2], *loss);
    }

    #[test]
    fn pods_are_not_called_up_to_date_before_that_is_known() {
        let up_to_date = |is_outdated| {
            let mut partition = partition(Some(established()), &WHOLE);
            partition.replicas[1].is_outdated = is_outdated;
            let Status { conditions, .. } = Report::new(&Status::default(), Some(1), NOW)
                .observed(owner().partition(0), &partition, None)
                .status;
            conditions.into_iter().find(|c| c.type_ == UP_TO_DATE).unwrap().status
        };
        assert_eq!([Some(false), Some(true), None].map(up_to_date), ["True", "False", "Unknown"]);
    }

    #[test]
    fn a_rejected_template_is_reported_beside_storage_that_works() {
        let partition = service(WHOLE.map(|seen| (seen, ready(60))));
        let rejection = Notice::warning("InvalidTemplate", "");
        let Report { status, .. } = Report::new(&Status::default(), Some(1), NOW).observed(
            owner().partition(0),
            &partition,
            Some(&rejection),
        );
        let truths: Vec<_> = status.conditions.iter().map(|c| c.status.as_str()).collect();
        assert_eq!(truths, ["False", "True", "False", "False", "True", "True"]);
        assert_eq!(status.conditions[0].reason, "InvalidTemplate");

        let stopped = Report::new(&status, Some(1), NOW).stopped(&rejection).status;
        assert_eq!(stopped.tenure, Some(status.tenure.unwrap()));
    }

    #[test]
    fn a_stopped_pass_claims_nothing_about_the_replicas() {
        let (ready, _) = pass(&Status::default(), 0, WHOLE);
        let obstacle = Notice::warning("NameConflict", "");
        let Report { status, news, .. } = Report::new(&ready, Some(1), NOW).stopped(&obstacle);
        let truths: Vec<_> = status.conditions.iter().map(|c| c.status.as_str()).collect();
        assert_eq!(truths, [&["False"][..], &["Unknown"; 5]].concat());
        assert_eq!((status.primary, status.binding, news), (None, ready.binding, Some(obstacle)));
    }

    #[test]
    fn a_shared_node_and_an_application_that_stands_by_are_reported_beside_a_ready_resource() {
        let mut partition =
            service([(Primary, ready(60)), (Secondary, unready(60)), (Secondary, unready(60))]);
        partition.replicas[2].node = Some("node0".into());
        let Report { status, .. } = Report::new(&Status::default(), Some(1), NOW).observed(
            owner().partition(0),
            &partition,
            None,
        );
        let [ready, .., spread, drains] = &status.conditions[..] else { panic!() };
        assert_eq!([&ready.status, &spread.status, &drains.status], ["True", "False", "False"]);
        assert!(spread.message.starts_with("orders-p0-0, orders-p0-2 are on the node node0"));
        assert_eq!([&spread.reason, &drains.reason], ["SharedNode", "ApplicationBlocksDrains"]);
    }
}
