//! Webster's apportionment method with lower and upper bounds. A party is a cluster and a seat is a
//! replica. The running time does not depend on the number of seats.

use std::{cmp::Ordering, collections::BinaryHeap};

use itertools::Itertools;

use crate::Candidate;

#[derive(Clone, Debug, Default)]
pub struct Party {
    pub weight: u64,
    /// The lower bound on input, and the result on output.
    pub seats: u32,
    pub max_seats: u32,
    /// A tie goes to fewer seats, then to more `current_replicas`, then to the lower `tie_breaker`.
    pub current_replicas: u32,
    pub tie_breaker: u64,
}

impl Party {
    pub fn new(candidate: &Candidate, weight: u64, max_seats: u32) -> Self {
        let &Candidate { current_replicas, tie_breaker, .. } = candidate;
        Self { weight, seats: 0, max_seats, current_replicas, tie_breaker }
    }

    fn can_grow(&self) -> bool {
        self.weight > 0 && self.seats < self.max_seats
    }

    /// `weight × rate + margin`, clamped to the party's bounds.
    fn estimate_seats(&self, rate: f64, margin: f64) -> u32 {
        let estimate = (self.weight as f64 * rate + margin) as u32;
        if self.can_grow() { estimate.clamp(self.seats, self.max_seats) } else { self.seats }
    }
}

/// Allocates seats until `parties` have `total` or all are at `max_seats`. Each seat goes to the
/// largest quotient `weight / (2 × seats + 1)`, compared exactly.
pub fn apportion(total: u32, parties: &mut [Party]) {
    let count_remaining = |parties: &[Party]| {
        u64::from(total).saturating_sub(parties.iter().map(|p| u64::from(p.seats)).sum()) as usize
    };
    if count_remaining(parties) > 8 * parties.len() {
        preallocate_seats(total, parties);
    }
    let remaining = count_remaining(parties);
    // A party gains a seat only after every party with a larger initial quotient has gained one.
    let mut quotients: BinaryHeap<_> = (parties.iter().enumerate())
        .filter(|(_, party)| party.can_grow())
        .map(|(index, party)| Quotient::new(index, party))
        .k_largest_relaxed(remaining.min(parties.len()))
        .collect();
    for _ in 0..remaining {
        let Some(Quotient { index, .. }) = quotients.pop() else { return };
        let party = &mut parties[index];
        party.seats += 1;
        if party.can_grow() {
            quotients.push(Quotient::new(index, party));
        }
    }
}

/// Raises each party to a lower bound of its result, which leaves only a few seats per party.
///
/// At the true rate a party has `weight × rate` seats, rounded. A rate whose overestimated seats
/// fit into `total` is no higher than that, so its underestimated seats are a lower bound. The
/// margin of a whole seat exceeds any floating-point error, which therefore never decides a seat.
fn preallocate_seats(total: u32, parties: &mut [Party]) {
    let fits = |rate: f64| {
        parties.iter().map(|p| u64::from(p.estimate_seats(rate, 2.0))).sum::<u64>() <= total.into()
    };
    // Positive floats are ordered like their bits. The low 18 bits are finer than a seat.
    let (mut low, mut high) = (0, (f64::from(total) + 1.0).to_bits());
    while high - low > 1 << 18 {
        let middle = low.midpoint(high);
        if fits(f64::from_bits(middle)) { low = middle } else { high = middle }
    }
    for party in parties {
        party.seats = party.estimate_seats(f64::from_bits(low), -1.0);
    }
}

/// The priority of the party at `index` for its next seat.
#[derive(PartialEq, Eq)]
struct Quotient {
    weight: u64,
    seats: u32,
    current_replicas: u32,
    tie_breaker: u64,
    index: usize,
}

impl Quotient {
    fn new(index: usize, party: &Party) -> Self {
        let &Party { weight, seats, current_replicas, tie_breaker, .. } = party;
        Self { weight, seats, current_replicas, tie_breaker, index }
    }
}

impl Ord for Quotient {
    fn cmp(&self, other: &Self) -> Ordering {
        let product = |a: &Self, b: &Self| u128::from(a.weight) * (2 * u128::from(b.seats) + 1);
        let tie_key = |a: &Self, b: &Self| (b.seats, a.current_replicas, b.tie_breaker, b.index);
        (product(self, other).cmp(&product(other, self)))
            .then_with(|| tie_key(self, other).cmp(&tie_key(other, self)))
    }
}

impl PartialOrd for Quotient {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn get_seats(parties: &[Party]) -> Vec<u32> {
        parties.iter().map(|party| party.seats).collect()
    }

    /// Compares [`apportion`] with the definition, which allocates one seat at a time.
    fn check(total: u32, mut parties: Vec<Party>) {
        let product = |a: &Party, b: &Party| a.weight as u128 * (2 * b.seats as u128 + 1);
        let tie_key = |p: &Party| (p.seats, Reverse(p.current_replicas), p.tie_breaker);
        let mut expected = parties.clone();
        while get_seats(&expected).iter().sum::<u32>() < total
            && let Some(winner) = (expected.iter_mut())
                .filter(|party| party.weight > 0 && party.seats < party.max_seats)
                .min_by(|a, b| product(b, a).cmp(&product(a, b)).then(tie_key(a).cmp(&tie_key(b))))
        {
            winner.seats += 1;
        }
        apportion(total, &mut parties);
        assert_eq!(get_seats(&parties), get_seats(&expected));
    }

    prop_compose! {
        fn any_party()(
            weight in prop_oneof![0..4_u64, 0..1000_u64, any::<u64>()],
            seats in prop_oneof![Just(0), 0..60_u32],
            headroom in prop_oneof![Just(1 << 30), 0..300_u32],
            current_replicas in 0..3_u32,
            tie_breaker in any::<u64>(),
        ) -> Party {
            Party { weight, seats, max_seats: seats + headroom, current_replicas, tie_breaker }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn many_seats_match_definition(total in 0..1500_u32, parties in vec(any_party(), 0..8)) {
            check(total, parties);
        }

        #[test]
        fn many_parties_match_definition(added in 0..9_u32, parties in vec(any_party(), 0..40)) {
            check(get_seats(&parties).iter().sum::<u32>() + added, parties);
        }
    }

    #[test]
    fn maximum_replica_count_is_divided_exactly() {
        let mut parties = [3, 2].map(|weight| Party::new(&Candidate::default(), weight, u32::MAX));
        apportion(i32::MAX as u32, &mut parties);
        assert_eq!(get_seats(&parties), [1_288_490_188, 858_993_459]);
    }
}
