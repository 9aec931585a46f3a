//! The reasons for which an ask waits.

use std::fmt;

use yarnwise_domain::{Explanation, Resources};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Wait {
    None,
    QueueLimit { limit: f64, is_of_parent: bool },
    LimitClaimed,
    UserLimit { limit_mb: u64 },
    AppLimit { is_of_user: bool },
    MasterShare,
    MasterBlocksGang,
    AtMaximum { containers: u32 },
    EarlierStage,
    DiminishingReturns { executors: u32, saved_seconds: f64 },
    UserSlots { held: u64 },
    GangIncomplete { missing: u32 },
    NoUsableNode { size: Resources },
    Reserved { nodes: usize, seconds: f64 },
    GangRoom { members: u64 },
    NoFreeFpga,
    HeldForOthers,
    NodesBooting { nodes: u64 },
    ClusterFull { size: Resources, ahead: usize },
    Locality,
    BusyCores,
    Bitstream,
    Turn { ahead: usize },
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => write!(f, "it is not waiting: it has all that it has asked for"),
            Self::QueueLimit { limit, is_of_parent } => {
                let queue = if is_of_parent { "a parent of its queue" } else { "its queue" };
                write!(f, "more would take {queue} over its limit, {:.1}% of the cluster", 100.0 * limit)
            }
            Self::UserLimit { limit_mb } => {
                write!(f, "its user holds all that one user may in its queue, {limit_mb} MiB")
            }
            Self::AppLimit { is_of_user } => {
                let whose = if is_of_user { "its user" } else { "its queue, or a parent of that," };
                write!(f, "{whose} runs as many applications as it may, so another must end first")
            }
            Self::MasterShare => {
                write!(f, "application masters hold all that they may, so another job must end first")
            }
            Self::LimitClaimed => {
                write!(f, "a job ahead of it is waiting for room under the same queue's or user's limit")
            }
            Self::MasterBlocksGang => {
                write!(f, "its application master and other gangs' masters would leave a gang no room")
            }
            Self::AtMaximum { containers } => {
                write!(f, "its elastic stage has its maximum (containers: {containers})")
            }
            Self::EarlierStage => write!(
                f,
                "the cluster is busy, and its next stage could only wait for the one that is running"
            ),
            Self::DiminishingReturns { executors, saved_seconds } => write!(
                f,
                "it has {executors} executors, and one more would save it only {saved_seconds:.1} s, which is less than it would cost other jobs"
            ),
            Self::UserSlots { held } => {
                write!(f, "its user's gangs hold {held} slots, and it would take them over the limit")
            }
            Self::GangIncomplete { missing } => {
                write!(f, "it has not asked for all of its gang (members missing: {missing})")
            }
            Self::NoUsableNode { size } => {
                write!(f, "no running node that it accepts is large enough for {size}")
            }
            Self::Reserved { nodes, seconds } => {
                write!(f, "room is reserved for it, and should be free in {seconds:.0} s (nodes: {nodes})")
            }
            Self::GangRoom { members } => write!(f, "there is no room for its {members} members at once"),
            Self::NoFreeFpga => write!(f, "no node has enough idle FPGAs"),
            Self::HeldForOthers => {
                write!(f, "the free room is reserved for another job, or kept for idle FPGAs")
            }
            Self::NodesBooting { nodes } => {
                write!(f, "there is no room until spare nodes have booted (nodes: {nodes})")
            }
            Self::ClusterFull { size, ahead } => {
                write!(f, "no node has {size} free (jobs ahead of it: {ahead})")
            }
            Self::Locality => write!(f, "it is waiting a few seconds for room near its data"),
            Self::BusyCores => write!(f, "it is waiting a moment for a node whose cores are less busy"),
            Self::Bitstream => write!(f, "it is waiting for an FPGA that already holds its bitstream"),
            Self::Turn { ahead } => {
                write!(f, "there is room, which the next heartbeats hand out (jobs ahead of it: {ahead})")
            }
        }
    }
}

impl From<Wait> for Explanation {
    fn from(wait: Wait) -> Self {
        let code = match wait {
            Wait::None => "not_waiting",
            Wait::QueueLimit { .. } => "queue_limit",
            Wait::UserLimit { .. } => "user_limit",
            Wait::AppLimit { .. } => "app_limit",
            Wait::MasterShare => "master_share",
            Wait::LimitClaimed => "limit_claimed",
            Wait::MasterBlocksGang => "master_blocks_gang",
            Wait::AtMaximum { .. } => "at_maximum",
            Wait::EarlierStage => "earlier_stage",
            Wait::DiminishingReturns { .. } => "diminishing_returns",
            Wait::UserSlots { .. } => "user_slots",
            Wait::GangIncomplete { .. } => "gang_incomplete",
            Wait::NoUsableNode { .. } => "no_usable_node",
            Wait::Reserved { .. } => "reserved",
            Wait::GangRoom { .. } => "gang_room",
            Wait::NoFreeFpga => "no_free_fpga",
            Wait::HeldForOthers => "held_for_others",
            Wait::NodesBooting { .. } => "nodes_booting",
            Wait::ClusterFull { .. } => "cluster_full",
            Wait::Locality => "locality",
            Wait::BusyCores => "busy_cores",
            Wait::Bitstream => "bitstream",
            Wait::Turn { .. } => "turn",
        };
        Self { code: code.into(), text: wait.to_string() }
    }
}
