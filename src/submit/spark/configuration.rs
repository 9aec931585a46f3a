//! Collects the properties that Spark's launcher will read from its environment, its Java properties files
//! and its command.

use std::env;
use std::path::{Path, PathBuf};

use yarnwise_hadoop::read_text;
use yarnwise_settings::spark::SparkProperties;
use yarnwise_sizing::properties::{DRIVER_HEAP, EXECUTOR_HEAP};

use super::command::SparkArguments;

const VARIABLES: [(&str, &str); 3] = [
    ("SPARK_EXECUTOR_MEMORY", EXECUTOR_HEAP),
    ("SPARK_EXECUTOR_CORES", "spark.executor.cores"),
    ("MASTER", "spark.master"),
];
/// Options that stand for a property. They outrank `--conf`.
const SHORTHANDS: [(&str, &str); 9] = [
    ("--deploy-mode", "spark.submit.deployMode"),
    ("--driver-memory", DRIVER_HEAP),
    ("--driver-cores", "spark.driver.cores"),
    ("--master", "spark.master"),
    ("--executor-memory", EXECUTOR_HEAP),
    ("--executor-cores", "spark.executor.cores"),
    ("--num-executors", "spark.executor.instances"),
    ("--name", "spark.app.name"),
    ("--queue", "spark.yarn.queue"),
];

/// Reads the environment, the files, `--conf` and the shorthand options. Each outranks those before it.
pub(super) fn read(program: &str, command: &SparkArguments) -> Result<SparkProperties, String> {
    let folder =
        folder(program).ok_or("Spark's configuration was not found; set SPARK_CONF_DIR or SPARK_HOME")?;
    let reads_other_scripts = check_script(&folder.join("spark-env.sh"))?;
    let mut properties = SparkProperties::new();
    for (variable, key) in VARIABLES {
        if let Ok(value) = env::var(variable) {
            properties.insert(key.to_owned(), value);
        }
    }
    let defaults = folder.join("spark-defaults.conf");
    let named = command.last("--properties-file");
    if (named.is_none() || command.last("--load-spark-defaults").is_some()) && defaults.exists() {
        properties.extend(read_file(&defaults)?);
    }
    if let Some(path) = named {
        properties.extend(read_file(Path::new(path))?);
    }
    let definitions = command.options.iter().filter(|(option, _)| matches!(*option, "--conf" | "-c"));
    for (key, value) in definitions.filter_map(|(_, definition)| definition.split_once('=')) {
        properties.insert(key.to_owned(), value.to_owned());
    }
    for (option, key) in SHORTHANDS {
        if let Some(value) = command.last(option) {
            properties.insert(key.to_owned(), value.to_owned());
        }
    }
    let options = env::var("SPARK_SUBMIT_OPTS").unwrap_or_default();
    if options.contains("spark.executor.") || options.contains("spark.memory.") {
        return Err("SPARK_SUBMIT_OPTS sets Spark's sizes; move them to spark-defaults.conf".into());
    }
    // A property outranks whatever those scripts put in the environment.
    if reads_other_scripts && !properties.contains_key(EXECUTOR_HEAP) {
        return Err(
            "spark-env.sh reads other scripts, which may set the executors' memory; give --executor-memory"
                .into(),
        );
    }
    Ok(properties)
}

/// Finds Spark's configuration folder. Returns `None` if, say, a wrapper keeps it in an unusual place.
fn folder(program: &str) -> Option<PathBuf> {
    if let Some(folder) = env::var_os("SPARK_CONF_DIR") {
        return Some(PathBuf::from(folder)).filter(|folder| folder.is_dir());
    }
    let home = env::var_os("SPARK_HOME").map(PathBuf::from);
    let script = location(program)?;
    let scripts = script.parent()?;
    let above = script.parent()?.parent()?;
    // Spark's own scripts lie beside `spark-class`. Their `conf` need not exist, and they look nowhere else.
    if scripts.join("spark-class").exists() {
        let own = if scripts.join("find_spark_home.py").exists() {
            pip_home(above)
        } else {
            Some(above.to_owned())
        };
        return Some(home.or(own)?.join("conf"));
    }
    // A package's wrapper, such as /usr/bin/spark3-submit, keeps its files under /etc.
    let major: String = Path::new(program).file_name()?.to_string_lossy().matches(char::is_numeric).collect();
    let homes = home.into_iter().chain([above.to_owned(), format!("/etc/spark{major}").into()]);
    homes.map(|home| home.join("conf")).find(|folder| folder.is_dir())
}

fn location(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Path::new(program).canonicalize().ok();
    }
    env::split_paths(&env::var_os("PATH")?).find_map(|folder| folder.join(program).canonicalize().ok())
}

/// pip puts Spark's scripts in an environment's `bin`, and the rest among its packages.
fn pip_home(environment: &Path) -> Option<PathBuf> {
    let pythons = environment.join("lib").read_dir().ok()?.flatten();
    let packages =
        pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.path().join(name)));
    packages.map(|folder| folder.join("pyspark")).find(|home| home.is_dir())
}

/// Refuses a script that mentions a size variable, since only running it would give the value. Returns
/// whether it sources other scripts.
fn check_script(path: &Path) -> Result<bool, String> {
    if !path.exists() {
        return Ok(false);
    }
    let script = text(path)?;
    let lines = || script.lines().filter(|line| !line.trim_start().starts_with('#'));
    match ["SPARK_EXECUTOR_MEMORY", "SPARK_EXECUTOR_CORES"]
        .iter()
        .find(|name| lines().any(|line| line.contains(*name)))
    {
        Some(variable) => Err(format!("spark-env.sh sets {variable}; move it to spark-defaults.conf")),
        None => Ok(lines().flat_map(str::split_whitespace).any(|word| word == "." || word == "source")),
    }
}

fn text(path: &Path) -> Result<String, String> {
    read_text(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

/// Reads a Java properties file, in which a backslash continues a line or escapes a character.
fn read_file(path: &Path) -> Result<SparkProperties, String> {
    let text = text(path)?;
    let mut properties = SparkProperties::new();
    let mut entry = String::new();
    let is_separator = |c: char| c.is_whitespace() || c == '=' || c == ':';
    for line in text.lines().map(str::trim_start).chain([""]) {
        let is_comment = entry.is_empty() && line.starts_with(['#', '!']);
        let trailing_backslashes = line.len() - line.trim_end_matches('\\').len();
        let is_continued = !is_comment && trailing_backslashes % 2 == 1;
        entry += &line[..line.len() - usize::from(is_continued)];
        if is_continued {
            continue;
        }
        if !is_comment && let Some((key, value)) = entry.split_once(is_separator) {
            let value = value.trim_start_matches(is_separator).trim_end();
            properties.insert(key.to_owned(), unescaped(value));
        }
        entry.clear();
    }
    Ok(properties)
}

/// Undoes the escapes of Java's properties files.
fn unescaped(value: &str) -> String {
    let mut units: Vec<u16> = Vec::new();
    let mut characters = value.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next() {
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).collect();
                    units.extend(u16::from_str_radix(&digits, 16));
                    continue;
                }
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_mean_what_they_do_in_java() {
        assert_eq!(super::unescaped(r"-Da\=\u00e9\t\\b\ud83d\ude00"), "-Da=é\t\\b😀");
    }
}
