//! Node labels. Each label's nodes are an exclusive partition, for the queues that name it as their default. The
//! site's Capacity schedules those nodes under every policy, as it does behind the plug-in.

use rustc_hash::FxHashMap;
use yarnwise_domain::{
    AppId, BlockRequest, Config, ContainerId, Decision, Event, NodeId, Policy, PolicyError, ProposalId,
    Replicas, Timestamp,
};

use crate::{BaselineKind, BaselineScheduler, Cluster};

/// Partition 0 has the nodes without a label, and the policy under study.
pub(crate) struct Partitions<'a> {
    cluster: &'a Cluster,
    unlabelled: &'a mut dyn Policy,
    labelled: Vec<(&'a str, BaselineScheduler)>,
    nodes_in: Vec<u64>,
    apps: FxHashMap<AppId, usize>,
    containers: FxHashMap<ContainerId, usize>,
}

impl<'a> Partitions<'a> {
    pub fn around(unlabelled: &'a mut dyn Policy, cluster: &'a Cluster) -> Self {
        let labelled = cluster
            .labels()
            .into_iter()
            .map(|label| (label, BaselineScheduler::on(cluster, BaselineKind::Capacity)));
        let (apps, containers) = Default::default();
        let mut partitions = Self {
            cluster,
            unlabelled,
            labelled: labelled.collect(),
            nodes_in: Vec::new(),
            apps,
            containers,
        };
        partitions.nodes_in = vec![0; partitions.count()];
        for node in &cluster.nodes {
            let own = partitions.of_node(node.info.id);
            partitions.nodes_in[own] += 1;
        }
        partitions
    }

    fn count(&self) -> usize {
        self.labelled.len() + 1
    }

    /// A label that no node has counts as none.
    fn of_label(&self, label: Option<&str>) -> usize {
        self.labelled.iter().position(|(own, _)| Some(*own) == label).map_or(0, |index| index + 1)
    }

    fn of_node(&self, node: NodeId) -> usize {
        self.of_label(self.cluster.label_of(node))
    }

    /// Each partition numbers its own proposals, so the stub's number also says whose it is.
    fn decode(&self, proposal: ProposalId) -> (usize, ProposalId) {
        let count = self.count() as u64;
        ((proposal.0 % count) as usize, ProposalId(proposal.0 / count))
    }

    /// Appends the event to the list of each partition that must hear it.
    fn route(&mut self, event: &Event, heard: &mut [Vec<Event>]) {
        let of_app = |apps: &FxHashMap<AppId, usize>, app: &AppId| apps.get(app).copied().unwrap_or(0);
        let mut event = event.clone();
        let partition = match &mut event {
            Event::Configured(config) => {
                for ((label, _), events) in self.labelled.iter().zip(&mut heard[1..]) {
                    let mut own = self.cluster.config_for(label);
                    // The stub's nodes count the same resources in every partition.
                    own.scheduler
                        .iter_mut()
                        .for_each(|rules| rules.counts_vcores = self.unlabelled.counts_vcores(config));
                    events.push(Event::Configured(Box::new(own)));
                }
                0
            }
            Event::NodeAdded(info) => self.of_node(info.id),
            Event::NodeDraining(node) | Event::NodeRemoved(node) | Event::Heartbeat(node) => {
                self.of_node(*node)
            }
            Event::Submitted { app, submission } | Event::Resumed { app, submission, .. } => {
                let own = self.of_label(self.cluster.label_for(&submission.queue));
                self.apps.insert(*app, own);
                own
            }
            Event::Asked(ask) => of_app(&self.apps, &ask.app),
            Event::Blacklisted { app, .. } => of_app(&self.apps, app),
            Event::Loaded(load) => of_app(&self.apps, &load.app),
            Event::Finished { app, .. } => self.apps.remove(app).unwrap_or(0),
            Event::Confirmed { proposal, containers } => {
                let own;
                (own, *proposal) = self.decode(*proposal);
                self.containers.extend(containers.iter().map(|&container| (container, own)));
                own
            }
            Event::Rejected(proposal) => {
                let own;
                (own, *proposal) = self.decode(*proposal);
                own
            }
            Event::Running { placement, .. } => self.of_node(placement.node),
            Event::Resized { container, .. } => self.containers.get(container).copied().unwrap_or(0),
            Event::Ended { container, .. } => self.containers.remove(container).unwrap_or(0),
        };
        heard[partition].push(event);
    }

    fn policy(&mut self, partition: usize) -> &mut dyn Policy {
        match partition.checked_sub(1) {
            Some(index) => &mut self.labelled[index].1,
            None => self.unlabelled,
        }
    }
}

impl Policy for Partitions<'_> {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        let count = self.count();
        let mut heard = vec![Vec::new(); count];
        for event in events {
            self.route(event, &mut heard);
        }
        for (partition, own) in
            heard.iter().enumerate().filter(|(_, own)| !own.is_empty() || events.is_empty())
        {
            let first = decisions.len();
            self.policy(partition).decide(now, own, decisions)?;
            for decision in &mut decisions[first..] {
                if let Decision::Place(proposal) = decision {
                    proposal.id.0 = proposal.id.0 * count as u64 + partition as u64;
                }
            }
        }
        Ok(())
    }

    fn place_blocks(&mut self, request: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        self.unlabelled.place_blocks(request)
    }

    fn skip_heartbeats(&mut self, count: u64) {
        let nodes = self.cluster.nodes.len() as u64;
        for partition in 0..self.count() {
            let own = (count * self.nodes_in[partition] + nodes / 2) / nodes;
            self.policy(partition).skip_heartbeats(own);
        }
    }

    fn counts_vcores(&self, config: &Config) -> bool {
        self.unlabelled.counts_vcores(config)
    }
}
