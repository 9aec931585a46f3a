mod cover;
mod executors;
mod harness;
mod kills;
mod properties;
mod site;
mod steps;
mod strain;
