//! Weighted max-min fairness, by water-filling: a binary search finds the amount that each unit of weight gets.

const STEPS: usize = 50;

#[derive(Debug, Clone, Copy)]
pub struct Claim {
    pub weight: f64,
    pub least: f64,
    pub most: f64,
}

impl Claim {
    pub fn at(self, per_weight: f64) -> f64 {
        (self.weight * per_weight).min(self.most).max(self.least)
    }
}

/// Returns the highest amount for each unit of weight at which the claims stay within the total.
pub fn water_level(total: f64, claims: &[Claim]) -> f64 {
    let weighted = || claims.iter().filter(|claim| claim.weight > 0.0);
    let weights: f64 = weighted().map(|claim| claim.weight).sum();
    let even = if weights > 0.0 { total / weights } else { 0.0 };
    if claims.iter().all(|claim| claim.at(even) == claim.weight * even) {
        return even;
    }
    let mut low = 0.0;
    let mut high = weighted().map(|claim| claim.most.min(total) / claim.weight).fold(0.0, f64::max);
    for _ in 0..STEPS {
        let middle = (low + high) / 2.0;
        if claims.iter().map(|claim| claim.at(middle)).sum::<f64>() > total {
            high = middle;
        } else {
            low = middle;
        }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_maximum_leaves_goes_to_the_others_after_their_minimums() {
        let claims = [(1.0, 0.0, 10.0), (1.0, 45.0, 100.0), (1.0, 0.0, 100.0), (2.0, 0.0, 100.0)];
        let claims = claims.map(|(weight, least, most)| Claim { weight, least, most });
        let level = water_level(100.0, &claims);
        assert_eq!(claims.map(|claim| claim.at(level).round()), [10.0, 45.0, 15.0, 30.0]);
    }
}
