// The calls that build.rs declares and the tests make. Between them, they take every variant.
const SHAPES: [&[usize]; 6] = [&[], &[3], &[2, 4], &[7, 9], &[2, 0], &[3, 1024]];
const ALPHAS: [f32; 2] = [0.1, 2.0];
const BLOCKS: [([usize; 4], i64); 4] = [([1, 2, 4, 6], 2), ([2, 2, 2, 2], 2), ([1, 1, 2, 16], 2), ([1, 1, 3, 9], 3)];
const MATRICES: [(&[usize], bool); 3] = [(&[4, 6], true), (&[2, 3, 2], false), (&[3, 5], true)];
const ROWS: [[usize; 3]; 5] = [[2, 3, 8], [2, 2, 5], [1, 300, 7], [1, 1, 1], [2, 1, 0]];
