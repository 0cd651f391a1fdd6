//! `variantFamilies`: variants that are written once, with `{name}` where they differ.

use super::json::{Json, Key, Kind};
use crate::diagnostic::Result;

const MAX_VARIANTS: usize = 4096;
/// Of the text in all of an op's families, once they are written out.
const MAX_BYTES: usize = 16 << 20;
const OMIT: &str = "@omit";

/// What each name stands for in one member of a family.
type Member<'a> = Vec<(String, &'a Json)>;

/// Adds each family's variants after the op's own: all of them for the first member, then for the next.
pub(super) fn expand(op: &mut Json) -> Result<()> {
    let Some(mut families) = op.take("variantFamilies").filter(|json| !matches!(json.kind, Kind::Null)) else {
        return Ok(());
    };
    let mut variants = op.list("variants")?.to_vec();
    let mut room = MAX_BYTES;
    let place = families.with(Kind::Null);
    for family in if families.get("variants").is_some() { vec![&mut families] } else { families.children_mut() } {
        super::dialect::drop_notes(family);
        family.only_keys("id name axes cases variants")?;
        let written = family.require("variants")?.items()?;
        for member in members(family)? {
            for variant in written {
                variants.extend(fill(variant, "", &member, &mut room)?);
            }
            if variants.len() > MAX_VARIANTS {
                return Err(too_many(family));
            }
        }
    }
    op.take("variants");
    op.set("variants", place.with(Kind::List(variants)));
    Ok(())
}

fn too_many(family: &Json) -> crate::diagnostic::Diagnostic {
    family.error(format!("this makes more than {MAX_VARIANTS} variants")).hint("list the useful ones in `cases`")
}

/// The product of the family's cases and its axes. The last axis varies fastest.
fn members(family: &Json) -> Result<Vec<Member<'_>>> {
    let mut factors: Vec<Vec<Member<'_>>> = Vec::new();
    if let Some(cases) = family.get("cases") {
        let case = |case: &'_ Json| case.entries().map(drop);
        cases.items()?.iter().try_for_each(case)?;
        factors.push(cases.items()?.iter().map(|case| parts("", case).collect()).collect());
    }
    for (key, values) in family.map("axes")? {
        // An object sets several names at once, as `{axis.part}` or as `{part}`.
        let named = |value| {
            let whole = [(key.text.clone(), value)].into_iter();
            whole.chain(parts(&format!("{}.", key.text), value)).chain(parts("", value)).collect()
        };
        factors.push(values.items()?.iter().map(named).collect());
    }
    if factors.is_empty() {
        return Err(family.error("a family needs `axes` or `cases`").hint("add \"axes\": {\"name\": [...]}"));
    }
    factors.iter().try_fold(vec![Vec::new()], |members, factor| {
        if members.len() * factor.len() > MAX_VARIANTS {
            return Err(too_many(family));
        }
        Ok(members.iter().flat_map(|member| factor.iter().map(move |more| [&member[..], more].concat())).collect())
    })
}

fn parts<'a>(prefix: &str, object: &'a Json) -> impl Iterator<Item = (String, &'a Json)> + use<'a> {
    let prefix = prefix.to_owned();
    object.entries().unwrap_or_default().iter().map(move |(key, value)| (format!("{prefix}{}", key.text), value))
}

fn lookup<'a>(name: &str, member: &Member<'a>) -> Option<&'a Json> {
    member.iter().find(|(own, _)| own == name).map(|(_, value)| *value)
}

fn written(json: &Json) -> &str {
    json.str().unwrap_or(&json.span.source.text[json.span.range.clone()])
}

fn spend(room: &mut usize, bytes: usize, json: &Json) -> Result<()> {
    let too_large = || json.error(format!("written out, the families take more than {MAX_BYTES} bytes"));
    *room = room.checked_sub(bytes + 8).ok_or_else(too_large)?;
    Ok(())
}

/// `text` with the member's names replaced. Any other braces stay, as they may be a dict's.
fn replaced(text: &str, member: &Member<'_>, room: &mut usize, place: &Json) -> Result<String> {
    spend(room, text.len(), place)?;
    let mut pieces = text.split('{');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some((written(lookup(name, member)?), rest))) {
            Some((value, rest)) => {
                spend(room, value.len(), place)?;
                out.extend([value, rest]);
            }
            None => out.extend(["{", piece]),
        }
    }
    Ok(out)
}

/// The value under `key` for one member, unless it is omitted.
fn fill(json: &Json, key: &str, member: &Member<'_>, room: &mut usize) -> Result<Option<Json>> {
    spend(room, 0, json)?;
    let kind = match &json.kind {
        Kind::Str(text) => {
            let whole = text.strip_prefix('{').and_then(|rest| lookup(rest.strip_suffix('}')?, member));
            // A string that is only a name takes the value's own type, so it can be a priority or a list.
            if let Some(value) = whole.filter(|value| value.str().is_err() && key != "id" && key != "name") {
                return fill(value, key, &Vec::new(), room);
            }
            match replaced(text, member, room, json)? {
                text if text == OMIT => return Ok(None),
                text => Kind::Str(text),
            }
        }
        Kind::List(items) => {
            let mut filled = Vec::new();
            for item in items {
                match fill(item, "", member, room)? {
                    Some(Json { kind: Kind::List(more), .. })
                        if ["when", "demoteWhen", "supersededBy"].contains(&key) =>
                    {
                        filled.extend(more);
                    }
                    item => filled.extend(item),
                }
            }
            Kind::List(filled)
        }
        Kind::Map(entries) => {
            let mut filled = Vec::new();
            for (key, value) in entries {
                let text = replaced(&key.text, member, room, json)?;
                let value = fill(value, &text, member, room)?.filter(|_| text != OMIT);
                filled.extend(value.map(|value| (Key { text, ..key.clone() }, value)));
            }
            Kind::Map(filled)
        }
        other => other.clone(),
    };
    Ok(Some(json.with(kind)))
}
