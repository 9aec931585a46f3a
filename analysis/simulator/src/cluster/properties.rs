//! The properties of one of Hadoop's `<configuration>` files. Those that nothing has read are noted, so that
//! they can be searched for misspellings.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use roxmltree::Node;
use yarnwise_hadoop::properties::expand;

use super::ClusterError;

pub(super) struct Properties<'a, 'x> {
    all: BTreeMap<&'a str, Property<'a, 'x>>,
    unread: BTreeMap<&'a str, Property<'a, 'x>>,
}

/// Each key's value, with its `${variables}` replaced, and its element.
pub(super) type Values<'a, 'x> = BTreeMap<&'a str, (String, Node<'a, 'x>)>;

/// Returns an element's text, which may follow a comment.
pub(super) fn text_of<'a>(element: Node<'a, '_>) -> Option<&'a str> {
    element
        .children()
        .filter(Node::is_text)
        .filter_map(|child| child.text())
        .map(str::trim)
        .find(|text| !text.is_empty())
}

/// An empty value counts as absent, as it does for Hadoop.
pub(super) fn values_in<'a, 'x>(root: Node<'a, 'x>) -> Values<'a, 'x> {
    let property = |element: Node<'a, 'x>| {
        let part = |tag| {
            let child = element.children().find(|child| child.has_tag_name(tag));
            child.and_then(text_of).or(element.attribute(tag)).map(str::trim)
        };
        Some((part("name")?, (part("value").filter(|text| !text.is_empty())?, element)))
    };
    let written: BTreeMap<_, _> = root.children().filter(Node::is_element).filter_map(property).collect();
    let expanded = |text| expand(text, |key| Some(written.get(key)?.0));
    written.iter().map(|(&key, &(text, element))| (key, (expanded(text), element))).collect()
}

#[derive(Clone, Copy)]
pub(super) struct Property<'a, 'x> {
    pub key: &'a str,
    pub text: &'a str,
    pub element: Node<'a, 'x>,
}

impl Property<'_, '_> {
    pub fn refusal(&self, wanted: &str) -> ClusterError {
        ClusterError::of(self.element, format!("{} must be {wanted}", self.key))
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Result<f64, ClusterError> {
        // Java lets a float end in `f`.
        let number =
            self.text.trim_end_matches(['f', 'F']).parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| self.refusal(&format!("a number from {} to {}", range.start(), range.end())))
    }
}

impl<'a, 'x> Properties<'a, 'x> {
    pub fn of(values: &'a Values<'a, 'x>) -> Self {
        let all: BTreeMap<_, _> = values
            .iter()
            .map(|(&key, (text, element))| (key, Property { key, text, element: *element }))
            .collect();
        Self { unread: all.clone(), all }
    }

    pub fn has(&self, key: &str) -> bool {
        self.unread.contains_key(key)
    }

    pub fn take(&mut self, key: &str) -> Option<Property<'a, 'x>> {
        self.unread.remove(key);
        self.all.get(key).copied()
    }

    pub fn number(&mut self, key: &str, range: RangeInclusive<f64>) -> Result<Option<f64>, ClusterError> {
        self.take(key).map(|property| property.number(range)).transpose()
    }

    /// Hadoop takes any other word than these two for the default.
    pub fn flag(&mut self, key: &str) -> Option<bool> {
        self.take(key)?.text.to_lowercase().parse().ok()
    }

    pub fn unread_under<'p>(&'p self, prefix: &'p str) -> impl Iterator<Item = Property<'a, 'x>> + 'p {
        let from =
            self.unread.range::<str, _>((std::ops::Bound::Included(prefix), std::ops::Bound::Unbounded));
        from.map(|(_, &property)| property).take_while(move |property| property.key.starts_with(prefix))
    }
}
