mod damage;
mod mapreduce;
mod resource_manager;
mod spark;
mod support;
mod table;
mod tez;
mod traces;
