//! Hadoop's and Spark's own rules, for whoever reads a log, a command line or a site's files.
//!
//! [`Properties`] reads Hadoop's XML files. [`MapReduceSettings`] and [`spark::SparkSettings`] say
//! what a job's properties ask of YARN, and [`Death`] says whether a container died for memory.

mod death;
mod file;
pub mod java_options;
mod mapreduce;
pub mod properties;
pub mod site;
pub mod spark;
pub mod tags;
pub mod tez;
pub mod workflow;
mod xml;

pub use death::{Death, Utilisation};
pub use file::read_text;
pub use mapreduce::MapReduceSettings;
pub use properties::{Properties, configuration_folder};
pub use xml::{XmlError, parse_xml};
