//! The means, variances and covariances of some variables, by Welford's method.

pub struct Moments {
    pub count: u64,
    pub means: Vec<f64>,
    /// The sums of the squared deviations.
    squares: Vec<f64>,
    /// The sums of the deviations' products for each pair of the first variables, as a triangle.
    products: Vec<f64>,
    paired: usize,
}

impl Moments {
    /// Covariances are kept only among the first `paired` variables.
    pub fn new(variables: usize, paired: usize) -> Self {
        let (means, squares) = (vec![0.0; variables], vec![0.0; variables]);
        let products = vec![0.0; paired * paired.saturating_sub(1) / 2];
        Self { count: 0, means, squares, products, paired }
    }

    /// Adds a value of each variable, and leaves their deviations in `values`.
    pub fn add(&mut self, values: &mut [f64]) {
        self.count += 1;
        let (count, weight) = (self.count as f64, 1.0 - 1.0 / self.count as f64);
        for ((value, mean), square) in values.iter_mut().zip(&mut self.means).zip(&mut self.squares)
        {
            *value -= *mean;
            *mean += *value / count;
            *square += weight * *value * *value;
        }
        let mut products = self.products.iter_mut();
        for (at, value) in values[..self.paired].iter().enumerate() {
            for (earlier, product) in values[..at].iter().zip(&mut products) {
                *product += weight * value * earlier;
            }
        }
    }

    /// The covariance of the sample, which has at least two values.
    pub fn covariance(&self, a: usize, b: usize) -> f64 {
        let (low, high) = (a.min(b), a.max(b));
        let sum = if a == b { self.squares[a] } else { self.products[high * (high - 1) / 2 + low] };
        sum / (self.count - 1) as f64
    }

    /// A variable's variance over the square of its mean, unless that mean is zero.
    pub fn relative_variance(&self, at: usize) -> Option<f64> {
        (self.count > 1)
            .then(|| self.covariance(at, at) / self.means[at].powi(2))
            .filter(|ratio| ratio.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_moments_of_three_points() {
        let mut moments = Moments::new(4, 3);
        for mut values in [[1.0, 6.0, 1e15, 0.0], [2.0, 4.0, 1e15, 0.0], [3.0, 2.0, 1e15, 0.0]] {
            moments.add(&mut values);
        }
        assert_eq!(moments.means, [2.0, 4.0, 1e15, 0.0]);
        let covariances = [(0, 0), (1, 1), (0, 1), (2, 1)].map(|(a, b)| moments.covariance(a, b));
        assert_eq!(covariances, [1.0, 4.0, -2.0, 0.0]);
        assert_eq!(
            [0, 2, 3].map(|at| moments.relative_variance(at)),
            [Some(0.25), Some(0.0), None]
        );
    }
}
