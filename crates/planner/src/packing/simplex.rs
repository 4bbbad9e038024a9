//! The simplex method for the one shape of programme that rates need: a handful of variables, hundreds of limits, and
//! zero as a starting point. A review solves thousands, and a general solver spends longer setting each one up.

/// Columns are scaled to a largest entry of one, so this is relative.
const NEGLIGIBLE: f64 = 1e-9;
/// Ties can make the method cycle. Every corner on its way is within the limits, so stopping early is safe.
const MOST_PIVOTS_PER_VARIABLE: usize = 50;

/// The values, none negative, with the greatest total of `gains` for which no row of `uses` adds up to more than its
/// limit. `uses` has a column for each variable. Nothing in it or in `limits` may be negative. `None` if there is no
/// greatest.
pub fn maximise(gains: &[f64], mut uses: Vec<Vec<f64>>, mut limits: Vec<f64>) -> Option<Vec<f64>> {
    let scales: Vec<f64> = uses.iter().map(|column| column.iter().copied().fold(0.0, f64::max)).collect();
    if scales.contains(&0.0) {
        return None;
    }
    for (column, scale) in uses.iter_mut().zip(&scales) {
        column.iter_mut().for_each(|entry| *entry /= scale);
    }
    let mut gains: Vec<f64> = gains.iter().zip(&scales).map(|(gain, scale)| gain / scale).collect();
    let least_gain = NEGLIGIBLE * gains.iter().copied().fold(f64::INFINITY, f64::min);
    // The variable that each column and each row stands for. `None` is the slack of a limit.
    let (mut at_zero, mut basic): (Vec<_>, _) = ((0..gains.len()).map(Some).collect(), vec![None; limits.len()]);
    for _ in 0..MOST_PIVOTS_PER_VARIABLE * gains.len() {
        let rising = (0..gains.len()).filter(|column| gains[*column] > least_gain);
        let Some(column) = rising.max_by(|a, b| gains[*a].total_cmp(&gains[*b])) else { break };
        let binding = uses[column].iter().enumerate().filter(|(_, entry)| **entry > NEGLIGIBLE);
        let steps = binding.map(|(row, entry)| (row, limits[row].max(0.0) / entry));
        let Some((row, _)) = steps.min_by(|(_, a), (_, b)| a.total_cmp(b)) else { break };
        pivot(&mut gains, &mut uses, &mut limits, (row, column));
        std::mem::swap(&mut at_zero[column], &mut basic[row]);
    }
    let mut values = vec![0.0; scales.len()];
    for (variable, value) in basic.into_iter().zip(limits).filter_map(|(variable, value)| Some((variable?, value))) {
        values[variable] = value.max(0.0) / scales[variable];
    }
    Some(values)
}

/// Exchanges the variable of a column with that of a row.
fn pivot(gains: &mut [f64], uses: &mut [Vec<f64>], limits: &mut [f64], (row, column): (usize, usize)) {
    let (mut entering, gain) = (std::mem::take(&mut uses[column]), gains[column]);
    let entry = entering[row];
    let eliminate = |other: &mut [f64]| {
        let factor = other[row] / entry;
        other.iter_mut().zip(&entering).for_each(|(own, used)| *own -= factor * used);
        other[row] = factor;
        factor
    };
    eliminate(limits);
    for other in (0..uses.len()).filter(|other| *other != column) {
        gains[other] -= gain * eliminate(&mut uses[other]);
    }
    entering.iter_mut().for_each(|used| *used /= -entry);
    entering[row] = 1.0 / entry;
    (uses[column], gains[column]) = (entering, -gain / entry);
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use microlp::{ComparisonOp, OptimizationDirection, Problem};

    use super::maximise;

    fn by_a_general_solver(gains: &[f64], uses: &[Vec<f64>], limits: &[f64]) -> Option<f64> {
        let mut programme = Problem::new(OptimizationDirection::Maximize);
        let variables: Vec<_> = gains.iter().map(|gain| programme.add_var(*gain, (0.0, f64::INFINITY))).collect();
        for (row, limit) in limits.iter().enumerate() {
            let entries: Vec<_> = variables.iter().zip(uses).map(|(it, column)| (*it, column[row])).collect();
            programme.add_constraint(&entries, ComparisonOp::Le, *limit);
        }
        let solution = programme.solve().ok()?.into_solution().ok()?;
        Some(variables.iter().zip(gains).map(|(variable, gain)| solution.var_value(*variable) * gain).sum())
    }

    /// Sizes that double and prices in proportion, as in a catalogue, make many ties.
    #[test]
    fn it_finds_the_optimum_that_a_general_solver_does() {
        let mut solved = 0;
        for seed in 0..400 {
            let random = &mut Rng::with_seed(seed);
            let sizes: Vec<f64> = (0..random.usize(1..60)).map(|_| f64::from(1 << random.u32(0..7))).collect();
            let limits: Vec<f64> =
                sizes.iter().map(|size| size * f64::from(random.u32(0..40).min(8)) / 512.0).collect();
            let gains: Vec<f64> = (0..random.usize(1..7)).map(|_| f64::from(random.u32(1..4))).collect();
            let column = |_| {
                let wanted = 10f64.powi(random.i32(0..5));
                sizes.iter().map(|size| (size * f64::from(random.u32(0..4)) / wanted).min(1.0)).collect()
            };
            let uses: Vec<Vec<f64>> = gains.iter().map(column).collect();

            let (found, best) =
                (maximise(&gains, uses.clone(), limits.clone()), by_a_general_solver(&gains, &uses, &limits));
            assert_eq!(found.is_some(), best.is_some(), "seed {seed}");
            let Some((values, best)) = found.zip(best) else { continue };
            let total: f64 = values.iter().zip(&gains).map(|(value, gain)| value * gain).sum();
            assert!((total - best).abs() <= 1e-6 * best.max(1.0), "seed {seed}: {total} against {best}");
            for (row, limit) in limits.iter().enumerate() {
                let used: f64 = values.iter().zip(&uses).map(|(value, column)| value * column[row]).sum();
                assert!(used <= limit + 1e-9, "seed {seed}: {used} is over {limit}");
            }
            solved += usize::from(best > 0.0);
        }
        assert!(solved > 200, "only {solved} programmes had a gain");
    }
}
