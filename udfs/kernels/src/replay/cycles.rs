//! Finds a cycle among dependencies, for a message to name.

/// The nodes of one cycle in order, if there is any.
pub fn find_cycle(nodes: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Option<Vec<u32>> {
    let mut sorted: Vec<(u32, u32)> = edges.collect();
    sorted.sort_unstable();
    let mut parents = vec![0u32; nodes];
    sorted.iter().for_each(|&(_, child)| parents[child as usize] += 1);
    let mut free: Vec<u32> = (0..nodes as u32).filter(|&node| parents[node as usize] == 0).collect();
    while let Some(node) = free.pop() {
        for &(_, child) in
            sorted[sorted.partition_point(|edge| edge.0 < node)..].iter().take_while(|edge| edge.0 == node)
        {
            parents[child as usize] -= 1;
            free.extend((parents[child as usize] == 0).then_some(child));
        }
    }
    // Each node that is left has a parent that is left, so a walk upwards ends in a cycle.
    let mut above = vec![None; nodes];
    sorted
        .iter()
        .filter(|edge| parents[edge.0 as usize] > 0)
        .for_each(|&(parent, child)| above[child as usize] = Some(parent));
    let up = |node: &u32| above[*node as usize];
    let inside = std::iter::successors(above.iter().flatten().next().copied(), up).nth(nodes)?;
    let mut cycle: Vec<u32> =
        std::iter::successors(up(&inside), up).take_while(|&node| node != inside).chain([inside]).collect();
    cycle.reverse();
    Some(cycle)
}
