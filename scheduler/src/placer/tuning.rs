//! Every constant of placement, with its unit and what it trades.

/// Whatever depends on time alone is reviewed this often.
pub const REVIEW_MS: i64 = 1000;

/// Who goes first.
pub mod order {
    /// A job yields to shorter ones that arrive up to this many times its remaining time later. More
    /// lowers the mean completion time, and less spares long jobs.
    pub const AGEING: f64 = 10.0;
    /// Order matters when jobs compete, so a job's work counts as time on this share of the cluster. With
    /// more, the critical path decides for most jobs, and one that has nearly finished is overtaken.
    pub const EXPECTED_SHARE: f64 = 0.1;
    /// An application that has had no container for this long goes first, whatever its priority.
    pub const STARVATION_MS: i64 = 1_800_000;
    /// A user who holds less than this part of an equal share goes ahead of larger holders.
    pub const USER_FLOOR: f64 = 0.25;
    /// An application has at most so many asks of one size in the wait list. They would all fit the
    /// same room, and a job with thousands of branches would otherwise move them all at every task.
    pub const MAX_LISTED_ASKS_OF_A_SIZE: usize = 4;
}

/// What is assumed of a job until its own tasks have finished.
pub mod estimates {
    /// A task of which nothing is known takes this long, and computes for this part of its time.
    pub const TASK_SECONDS: f64 = 60.0;
    pub const COMPUTING: f64 = 0.5;
    /// A session or a stream always has this long to go, however long it has run.
    pub const OPEN_ENDED_SECONDS: f64 = 3600.0;
    /// The forecast of a task's time counts as so many finished tasks.
    pub const FORECAST_WEIGHT: f64 = 1.0;
}

/// Spark's executors, each of which adds less than the one before.
pub mod speedup {
    /// A job that outruns its forecast is taken to have this much left for each unit that it has done.
    pub const LEFT_OF_A_KNOWN_JOB: f64 = 0.12;
    pub const LEFT_OF_A_NEW_JOB: f64 = 1.0;
    /// This scales the delay that one wasted executor-second causes. More keeps jobs narrower, and more room free.
    pub const PRICE: f64 = 0.3;
    /// The cluster counts as full when this share is held, and how often it is so is remembered for about this long.
    pub const FULL: f64 = 0.9;
    pub const CROWDING_SECONDS: f64 = 1800.0;
    /// No job is kept below so many executors.
    pub const LEAST_EXECUTORS: u32 = 2;
}

/// The bounds on one heartbeat's cost.
pub mod round {
    /// A review brings back so many parked asks, or one for so many nodes if that is more.
    pub const LEAST_UNPARKED: usize = 24;
    pub const NODES_FOR_EACH_UNPARKED: usize = 4;
    /// While nothing is granted, so many times fewer come back.
    pub const SLOWER_UNPARKING: usize = 6;
    /// A heartbeat looks past so many asks that would rather have another node.
    pub const LOOK_AHEAD: usize = 12;
    /// An ask that watches for nodes near its data also sees any other node this often.
    pub const WATCH_MS: i64 = 50;
    /// One heartbeat places at most so many containers.
    pub const MAX_PLACEMENTS: usize = 1000;
    /// Once a reply has so many decisions, its further heartbeats place nothing, so that it can be sent.
    pub const MAX_DECISIONS: usize = 100_000;
    /// For this long after a vain search, an ask looks only at the node that reports.
    pub const SEARCH_AGAIN_MS: i64 = 1500;
    /// A search looks at so many of the nodes that each rule suggests, and at so many of each kind.
    pub const MAX_PROBES: usize = 32;
    pub const PROBES_OF_A_KIND: usize = 8;
    /// A search stops at a node with no penalty, or after so many with only slight ones.
    pub const ENOUGH_GOOD_NODES: usize = 6;
}

/// Nodes that differ in speed.
pub mod speed {
    /// Nodes are sorted into at most so many kinds. Any further ones count as of the last kind.
    pub const MAX_KINDS: usize = 8;
    /// Speeds within this factor of each other are alike.
    pub const ALIKE: f64 = 1.05;
    /// A node is slow for a task that would take this many times as long as on the best kind.
    pub const SLOW: f64 = 1.15;
    /// For this part of a task's time, up to the maximum, an ask leaves slow nodes to those that they suit.
    pub const YIELD_SHARE: f64 = 0.1;
    pub const MAX_YIELD_SECONDS: f64 = 60.0;
}

/// Nodes that take more tasks than they have cores, where only memory counts.
pub mod cores {
    /// Beyond its cores, a node is too busy once its load is this many times the cluster's.
    pub const ALLOWED_EXCESS: f64 = 1.2;
    /// An ask waits for another node for this part of a task's time, up to a maximum in which every node reports.
    pub const WAIT_SHARE: f64 = 0.02;
    pub const MAX_WAIT_SECONDS: f64 = 2.0;
}

/// Data locality. Longer waits give more local tasks, and leave more room idle.
pub mod locality {
    /// A task whose input is unknown reads one HDFS block, which has so many replicas.
    pub const BLOCK_BYTES: f64 = (128 << 20) as f64;
    pub const REPLICAS: f64 = 3.0;
    /// A remote read also slows others, so it is charged so many times what it takes on an idle
    /// network: from within the rack, and from outside it.
    pub const RACK_COST: f64 = 2.0;
    pub const OFF_SWITCH_COST: f64 = 4.0;
    /// An ask leaves room unused for as long as a remote read would cost, up to this.
    pub const MAX_WAIT_SECONDS: f64 = 10.0;
    /// It lets others have that room first for so many times as long, which wastes nothing.
    pub const YIELDS_PER_WAIT: f64 = 3.0;
    /// An ask goes on waiting while its own nodes would start all of its tasks in about this long.
    pub const EARNED_SECONDS: f64 = 20.0;
    /// Links are congested once a read would queue for this part of its task's time.
    pub const CONGESTED: f64 = 0.15;
    /// Above this chance that a node's tasks are already provided for, an ask lets others go first.
    pub const DOUBTFUL_RISK: f64 = 0.03;
    /// Above this chance, it waits for its master to update its counts.
    pub const MISMATCH_RISK: f64 = 0.15;
    /// A node with room for fewer containers than this is crowded, and its last slot costs so much.
    pub const CROWDED_BELOW: f64 = 5.0;
    pub const LAST_SLOT_SECONDS: f64 = 1.0;
    /// Each grant has at least this weight in the recent share of node-local ones.
    pub const RECENT_WEIGHT: f64 = 0.002;
    /// The sources of a rack's reads are counted only for an ask that names up to so many nodes, which bounds the cost.
    pub const MAX_COUNTED_NODES: usize = 64;
}

/// Accelerated jobs.
pub mod fpga {
    use yarnwise_domain::Resources;

    /// Until an accelerated ask has been seen, this much is kept beside each idle device.
    pub const FIRST_COMPANION: Resources = Resources::new(2048, 1);
    /// An ask waits for its bitstream for as long as so many reprogrammings take, up to the maximum.
    pub const REPROGRAMMINGS_WAITED: f64 = 4.0;
    pub const MAX_WAIT_SECONDS: f64 = 60.0;
    /// At most so many nodes are searched for a bitstream or another rack, which bounds the cost.
    pub const MAX_COUNTED_NODES: usize = 64;
}

/// What may start at all.
pub mod admission {
    /// Application masters may hold at most this share of the cluster. More starts jobs sooner, and leaves less for tasks.
    pub const MASTER_SHARE: f64 = 0.3;
    /// Reduces that could only wait for maps start early only while this much of the cluster is free.
    pub const FREE_FOR_EARLY_TASKS: f64 = 0.25;
}

/// Reservations and backfill. More reservations serve large asks sooner, and idle more room.
pub mod reservations {
    /// So many single containers may have a reservation. One gang may have one besides.
    pub const MAX_SINGLES: usize = 4;
    /// An ask is overtaken for this long before it reserves.
    pub const OVERTAKEN_MS: i64 = 2000;
    /// A plan looks at this many nodes, and at two more for each member.
    pub const PLANNED_NODES: usize = 32;
    /// A container that lasts until its application has run other tasks is expected to end in this long.
    pub const DEPENDENT_SECONDS: f64 = 600.0;
    /// For backfill, a master, or a task of which nothing is known, is taken to last this long.
    pub const UNKNOWN_SECONDS: f64 = 600.0;
    /// A container takes this long to start, beyond its task's own time.
    pub const LAUNCH_SECONDS: f64 = 1.0;
}

/// Elastic stages. Longer holds mean fewer start-ups, and more idle containers.
pub mod pools {
    /// A stream gets this many times the slots that would just keep up with it.
    pub const HEADROOM: f64 = 1.1;
    /// A stream's backlog should be gone in this long.
    pub const CATCH_UP_SECONDS: f64 = 240.0;
    /// A pool shrinks once it has needed less for this long.
    pub const HOLD_MS: i64 = 60_000;
    /// A pool that has given way waits this long for its containers to end, before it releases more.
    pub const GIVE_WAY_MS: i64 = 30_000;
    /// A container grows to at most so many slots. Larger ones would lose too much at once, and be slow to shed.
    pub const MAX_SLOTS: u64 = 4;
}

/// Spare nodes.
pub mod autoscaling {
    /// The cluster's size is reviewed this often.
    pub const REVIEW_MS: i64 = 5000;
    /// Nodes are drained once they have been surplus for this long.
    pub const HOLD_MS: i64 = 120_000;
    /// A node that has not come by then never will, and another is asked for.
    pub const BOOT_TIMEOUT_MS: i64 = 1_900_000;
    /// So many nodes' room is left free, for what comes while another boots.
    pub const SLACK_NODES: u64 = 1;
    /// A spare node costs this much more, which makes it the last choice, so that it can be drained.
    pub const SPARE_NODE_SECONDS: f64 = 1.0;
}
