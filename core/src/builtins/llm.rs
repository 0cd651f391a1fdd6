//! Shape logic of the llm ops.

use crate::eval::{Eval, mul};
use crate::fault;

/// A tensor of attention heads, in either layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttentionHeads {
    pub batch: i64,
    pub heads: i64,
    pub tokens: i64,
    pub size: i64,
}

/// Reads `[batch, heads, tokens, size]` or `[batch, tokens, heads * size]`, which must hold `heads` heads.
pub fn attention_heads(shape: &[i64], heads: i64) -> Eval<AttentionHeads> {
    match *shape {
        [batch, found, tokens, size] if found == heads => Ok(AttentionHeads { batch, heads, tokens, size }),
        [_, found, _, _] => Err(fault!("an input has {} heads, but {} are expected", found, heads)),
        [batch, tokens, hidden] if heads > 0 && hidden % heads == 0 => {
            Ok(AttentionHeads { batch, heads, tokens, size: hidden / heads })
        }
        [_, _, hidden] => Err(fault!("a hidden size of {} doesn't divide into {} heads", hidden, heads)),
        _ => Err(fault!("heads need rank 3 or 4, not {}", shape.len() as i64)),
    }
}

/// How to walk an attention mask. An axis that broadcasts has a stride of 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttentionMask {
    pub batch_stride: i64,
    pub head_stride: i64,
    pub query_stride: i64,
    /// The length of the last axis, which is padded rather than broadcast.
    pub keys: i64,
}

/// Broadcasts all but the last axis of a mask to the batch, heads and tokens of `queries`.
pub fn attention_mask(shape: &[i64], queries: &AttentionHeads) -> Eval<AttentionMask> {
    let Some((&keys, leading)) = shape.split_last().filter(|_| shape.len() <= 4) else {
        return Err(fault!("attn_mask must have rank 1 to 4, not {}", shape.len() as i64));
    };
    let mut strides = [0; 3];
    let mut step = keys;
    let wanted = [queries.tokens, queries.heads, queries.batch];
    for ((&dim, wanted), stride) in leading.iter().rev().zip(wanted).zip(&mut strides) {
        if dim != 1 && dim != wanted {
            return Err(fault!("an axis of attn_mask has length {}, which doesn't broadcast to {}", dim, wanted));
        }
        *stride = if dim == 1 { 0 } else { step };
        step = mul(step, dim)?;
    }
    let [query_stride, head_stride, batch_stride] = strides;
    Ok(AttentionMask { batch_stride, head_stride, query_stride, keys })
}

/// Whether `shape` is `[columns, each]`, or that flattened as older quantised models have it.
pub fn is_per_column(shape: &[i64], columns: i64, each: i64) -> bool {
    shape == [columns, each] || columns.checked_mul(each).is_some_and(|all| shape == [all])
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERIES: AttentionHeads = AttentionHeads { batch: 2, heads: 3, tokens: 5, size: 8 };

    #[test]
    fn both_layouts_give_the_same_heads() {
        assert_eq!(attention_heads(&[2, 3, 5, 8], 3), Ok(QUERIES));
        assert_eq!(attention_heads(&[2, 5, 24], 3), Ok(QUERIES));
        for (shape, heads) in [(&[2, 3, 5, 8][..], 4), (&[2, 5, 24], 5), (&[2, 5, 24], 0), (&[2, 5], 1)] {
            assert!(attention_heads(shape, heads).is_err(), "{shape:?} with {heads} heads");
        }
    }

    #[test]
    fn masks_align_on_the_right() {
        let strides = |shape| attention_mask(shape, &QUERIES).map(|m| [m.batch_stride, m.head_stride, m.query_stride]);
        assert_eq!(strides(&[7]), Ok([0, 0, 0]));
        assert_eq!(strides(&[3, 5, 7]), Ok([0, 35, 7]));
        assert_eq!(strides(&[2, 1, 5, 7]), Ok([35, 0, 7]));
        assert!(strides(&[2, 5, 7]).is_err() && strides(&[]).is_err() && strides(&[1, 1, 1, 1, 7]).is_err());
    }

    #[test]
    fn per_column_values_may_be_flat() {
        assert!(is_per_column(&[5, 2], 5, 2) && is_per_column(&[10], 5, 2));
        assert!(!is_per_column(&[2, 5], 5, 2) && !is_per_column(&[0], i64::MAX, 2));
    }
}
