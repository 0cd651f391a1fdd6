//! Drops the functions that `main` never reaches, and finds the features that the rest uses.
//!
//! This works on text, before naga: it is what lets a template include a whole library at no cost in
//! validation time or binary size, and what makes more kernels turn out equal.
//!
//! A declaration that repeats an earlier one letter for letter goes too. So a library counts once however often it is
//! included, while a file that is included again with other variables, or inside a function, counts each time.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::tokens::comment;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Features {
    pub f16: bool,
    pub subgroups: bool,
    pub matrices: bool,
}

pub(super) struct Pruned {
    pub text: String,
    pub features: Features,
    /// The parts of the original that `text` is made of.
    kept: Vec<Range<usize>>,
}

/// A top-level declaration, with the comments before it.
#[derive(Default)]
struct Item<'a> {
    range: Range<usize>,
    /// Where its first token is.
    start: usize,
    words: Vec<&'a str>,
    function: Option<&'a str>,
}

impl Pruned {
    /// Adds text that no template wrote. What follows it keeps its place in the original.
    pub fn insert(&mut self, at: usize, text: &str) {
        self.text.insert_str(at, text);
        let Some(cut) = self.original_offset(at) else { return };
        if let Some(i) = self.kept.iter().position(|range| range.contains(&cut)) {
            let Range { start, end } = self.kept[i];
            self.kept.splice(i..=i, [start..cut, cut..cut + text.len(), cut..end]);
        }
    }

    pub fn original_offset(&self, mut offset: usize) -> Option<usize> {
        for range in &self.kept {
            if offset < range.len() {
                return Some(range.start + offset);
            }
            offset -= range.len();
        }
        None
    }
}

fn items(text: &str) -> Vec<Item<'_>> {
    let bytes = text.as_bytes();
    let (mut items, mut item) = (Vec::new(), Item::default());
    let (mut at, mut depth) = (0, 0usize);
    while at < bytes.len() {
        let start = at;
        at += 1;
        match bytes[start] {
            b' ' => {}
            b'/' if let Some(length) = comment(&bytes[start..]) => at = start + length,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'@' | 0x80.. => {
                while at < bytes.len() && matches!(bytes[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..) {
                    at += 1;
                }
                let word = &text[start..at];
                match item.words.last() {
                    None => item.start = start,
                    Some(&"fn") if depth == 0 => item.function = Some(word),
                    _ => {}
                }
                item.words.push(word);
            }
            b'{' => depth += 1,
            b'}' if depth > 1 => depth -= 1,
            b';' if depth > 0 => {}
            b'}' | b';' => {
                depth = 0;
                at += usize::from(bytes.get(at) == Some(&b'\n'));
                item.range.end = at;
                items.push(std::mem::replace(&mut item, Item { range: at..at, ..Item::default() }));
            }
            _ => {}
        }
    }
    // What never ended is kept whole, for naga to complain of.
    items.push(Item { range: item.range.start..text.len(), function: None, ..item });
    items
}

pub(super) fn prune(text: &str) -> Pruned {
    let items = items(text);
    let mut unreached: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut pending = Vec::new();
    for (i, item) in items.iter().enumerate() {
        match item.function {
            Some(name) if name != "main" => unreached.entry(name).or_default().push(i),
            // The generator writes the `enable` lines, which differ between wgpu and browsers.
            _ if item.words.first() == Some(&"enable") => {}
            _ => pending.push(i),
        }
    }
    let mut live = vec![false; items.len()];
    let mut features = Features::default();
    while let Some(i) = pending.pop() {
        live[i] = true;
        let mut words = items[i].words.clone();
        let builtins = words.windows(2).filter(|pair| pair[0] == "@builtin");
        features.subgroups |= builtins.into_iter().any(|pair| pair[1].contains("subgroup"));
        words.dedup();
        for word in words {
            features.note(word);
            pending.extend(unreached.remove(word).unwrap_or_default());
        }
    }
    let mut declared = HashSet::new();
    let mut repeats =
        |item: &Item<'_>| !item.words.is_empty() && !declared.insert(text[item.start..item.range.end].trim_end());
    let part = |(i, item): (usize, &Item<'_>)| match (live[i] && !repeats(item), i) {
        (true, _) => Some(item.range.clone()),
        // The comment that opens a kernel describes all of it.
        (false, 0) => Some(0..item.start),
        (false, _) => None,
    };
    let kept: Vec<_> = items.iter().enumerate().filter_map(part).collect();
    Pruned {
        text: kept.iter().map(|range| &text[range.clone()]).collect::<String>().trim_end().to_owned() + "\n",
        features,
        kept,
    }
}

impl Features {
    fn note(&mut self, word: &str) {
        match word.as_bytes() {
            b"f16" | [b'0'..=b'9', .., b'h'] | [b'v', b'e', b'c', _, b'h'] | [b'm', b'a', b't', _, b'x', _, b'h'] => {
                self.f16 = true
            }
            [b's', b'u', b'b', b'g', b'r', b'o', b'u', b'p', b'A'..=b'Z', ..] => self.subgroups = true,
            [b'q', ..] if word.starts_with("quadSwap") || word == "quadBroadcast" => self.subgroups = true,
            [b'c', ..] if word.starts_with("coop_mat") => self.matrices = true,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_main_reaches_stays() {
        let text = "// head\nenable f16;\n// why\nfn dead() -> f16 { if a { } return 1h; }\nfn b() {}\nfn a() { b(); }\n\
                    @compute fn main() { a(); /* dead(); } */ } // dead\n";
        let pruned = prune(text);
        assert_eq!(
            pruned.text,
            "// head\nfn b() {}\nfn a() { b(); }\n@compute fn main() { a(); /* dead(); } */ } // dead\n"
        );
        assert_eq!(pruned.features, Features::default());
        assert_eq!(pruned.original_offset(8), text.find("fn b"));
    }

    #[test]
    fn comments_nest() {
        let main = "fn main() { /* /* a */ dead(); } */ }\n";
        assert_eq!(prune(&format!("{main}fn dead() {{}}\n")).text, main);
    }

    #[test]
    fn only_declarations_that_repeat_exactly_go() {
        let library = "// why\nconst A = 1;\nstruct S { a: u32 }\nfn f() { g(); g(); }\n";
        let rest = "const B = 1;\nconst B = 2;\nfn g() {}\nfn main() { f(); f(); }\n";
        assert_eq!(prune(&[library, library, rest, library].concat()).text, [library, rest].concat());
    }

    #[test]
    fn features_come_from_what_stays() {
        let features = |text| prune(text).features;
        assert!(features("fn main() { let x = 1.5h; }").f16);
        assert!(features("fn main(@builtin(subgroup_size) n: u32) {}").subgroups);
        assert!(!features("fn main() { let subgroup_size = 1; }").subgroups);
    }
}
