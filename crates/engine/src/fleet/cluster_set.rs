//! Dense cluster ids, and bitsets of them.

use fixedbitset::FixedBitSet;

/// A cluster's slot in the [`Fleet`](crate::Fleet). A slot is reused after its cluster is removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterId(u32);

impl ClusterId {
    pub(crate) fn from_slot(slot: usize) -> Self {
        Self(slot as u32)
    }

    pub(crate) fn slot(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct ClusterSet(FixedBitSet);

impl ClusterSet {
    pub(crate) fn with_capacity(slot_count: usize) -> Self {
        Self(FixedBitSet::with_capacity(slot_count))
    }

    pub fn insert(&mut self, id: ClusterId) {
        self.0.grow_and_insert(id.slot());
    }

    pub fn contains(&self, id: ClusterId) -> bool {
        self.0.contains(id.slot())
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn iter(&self) -> impl Iterator<Item = ClusterId> {
        self.0.ones().map(ClusterId::from_slot)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn union_with(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    pub fn intersect_with(&mut self, other: &Self) {
        self.0.intersect_with(&other.0);
    }

    pub fn difference_with(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    pub fn difference(&self, other: &Self) -> Self {
        let mut difference = self.clone();
        difference.difference_with(other);
        difference
    }
}
