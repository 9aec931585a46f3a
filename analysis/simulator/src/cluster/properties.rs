//! The properties of one of Hadoop's `<configuration>` files. Each is removed as it is read, so that those which
//! are left can be searched for misspellings.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use roxmltree::Node;

use super::ClusterError;

pub(super) struct Properties<'a, 'x> {
    unread: BTreeMap<&'a str, Property<'a, 'x>>,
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
    /// An empty value counts as absent, as it does for Hadoop.
    pub fn of(root: Node<'a, 'x>) -> Self {
        let property = |element: Node<'a, 'x>| {
            let part = |tag| {
                let child = element.children().find(|child| child.has_tag_name(tag));
                child.and_then(|child| child.text()).or(element.attribute(tag)).map(str::trim)
            };
            let (key, text) = (part("name")?, part("value").filter(|text| !text.is_empty())?);
            Some((key, Property { key, text, element }))
        };
        Self { unread: root.children().filter(Node::is_element).filter_map(property).collect() }
    }

    pub fn has(&self, key: &str) -> bool {
        self.unread.contains_key(key)
    }

    pub fn take(&mut self, key: &str) -> Option<Property<'a, 'x>> {
        self.unread.remove(key)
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
