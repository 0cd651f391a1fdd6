//! Puts nodes in an order in which they can run.

/// The file's own order, but that each node comes after those that it `needs`. A cycle is the error.
pub(super) fn order(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        Open,
        Done,
    }
    let (mut states, mut order) = (vec![State::New; needs.len()], Vec::with_capacity(needs.len()));
    for root in 0..needs.len() {
        // Each with how many of its needs have been seen to.
        let mut path = vec![(root, 0)];
        while let Some((node, seen)) = path.pop().filter(|(node, _)| states[*node] != State::Done) {
            states[node] = State::Open;
            let Some(&next) = needs[node].get(seen) else {
                states[node] = State::Done;
                order.push(node);
                continue;
            };
            path.push((node, seen + 1));
            match states[next] {
                State::New => path.push((next, 0)),
                State::Open => {
                    return Err(path.iter().map(|(node, _)| *node).skip_while(|node| *node != next).collect());
                }
                State::Done => {}
            }
        }
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needs_come_first_and_a_cycle_is_named() {
        assert_eq!(order(&[vec![2, 1], vec![2], vec![], vec![]]), Ok(vec![2, 1, 0, 3]));
        assert_eq!(order(&[vec![1], vec![2], vec![3], vec![1]]), Err(vec![1, 2, 3]));
        assert_eq!(order(&[vec![0]]), Err(vec![0]));
    }
}
