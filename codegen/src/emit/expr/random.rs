//! Seeded expressions of every operator and type, over the op in `tests.rs`.

/// The forms of each type. `@x` stands for an expression of type `x`, and `@X` for one of its leaves.
///
/// Two things differ by design, and are left out: a list that is computed at a call holds at most 16 items, and a
/// choice between equal strings doesn't evaluate its condition. So joins take leaves, and strings safe conditions.
const TYPES: [(char, &str, &str); 8] = [
    (
        'i',
        "ranks.x; attrs.n; attrs.maybe; ranks.bias; len(shapes.parts); device.limits.maxBufferSize; 0; 1; 2; 7; (-3);
        9223372036854775807; 4294967296; (-9223372036854775807 - 1); device.profile.cores; (1 // 0)",
        "@i + @i; @i - @i; @i * @i; @i // @i; @i % @i; -@i; @b + @i; min(@i, @i); max(@i, @i, @i); abs(@i); pow(@i, @I);
        ceilDiv(@i, @i); ceilDiv(@f, @i); @f // @f; floor(@f); ceil(@f); pow2ceil(@i); log2ceil(@i); log2ceil(@f);
        len(@l); len(@m); @l | length; @l[@i]; @l[@f]; @l[@I] | default(@i); @i if @b else @i; attrs.maybe | default(@i);
        tunables.UNSET if @b else @i; pick([[@b, @i], [@b, @i]], @i); {'a': @i, 'b': @i}[attrs.mode];
        {'a': @i, 'b': @i}[@s] | default(@i); {1: @i, 3: @i}[attrs.n]; {1: @i, 2: @i}[@i] | default(@i);
        numel(@l); numel(@m); dim(@l, @i); wrapAxis(@i, @i); @r.heads; attentionMask(@l, @r).keys; dtypeBytes(@d);
        dtypeBits(@d); dtypeFractionBits(@d); onnxDtypeCode(@d); layoutBits(attrs.fill); linalgScales(@f, @f).shift;
        reduceTeams(@I, 100000, 1, 4, 64).splits",
    ),
    (
        'f',
        "attrs.alpha; scalarValue(attrs.fill); 0.5; 0.0; (-2.25); 3.0; 1e300; (1e300 * 1e300); sqrt(-1.0)",
        "@f + @f; @f - @f; @f * @f; @i * @f; @f * @b; @f / @f; @i / @i; @f % @f; -@f; min(@f, @f); max(@f, @i); abs(@f);
        pow(@f, @f); sqrt(@f); sqrt(@i); float(@i); float(@b); @m[@i]; @f if @b else @i;
        linalgTiling([1, ranks.x, 300, 4000], [64, 64, 16, 64], @I).cost",
    ),
    (
        'b',
        "true; false; attrs.flag; present.bias; device.features.has('shader-f16'); (ranks.x > 2); has(attrs, 'maybe')",
        "not @b; @b and @b; @b or @b; @b and @b or @b; @b or @b or @b; @b and @b and @b; @i < @i; @i <= @f; @f > @f;
        @i >= @b; @i == @i; @f != @f; @b == @b; @I < @I <= @I; @l == @l; @m != @l; @s == @s; @s != @s and @b;
        [@s, 'a'] == ['a', @s] or @b; tunables.UNSET == @i; (tunables.UNSET if @b else tunables.UNSET) != @i;
        @i in @l; @f not in @m; @s in ['a', 'ab']; @s in @s; has(@l, @i); @b if @b else @b; isFloat(@d); isSigned(@d);
        f16Ok(@d); sameShape(@l, @l); validAxis(@i, @i); attrs.fill == attrs.fill; elementwiseAllHold(shapes.parts, @i)",
    ),
    (
        'l',
        "shapes.x; shapes.bias; attrs.axes; shapes.parts[1]; []; [2, 1, 6]; [4294967296]; [1 // 0]",
        "[@i]; [@i, @b + 1, @i]; @L + @L; @l[@i:]; @l[:@i]; @l[@i:@i]; @l if @b else @l; tunables.UNSET if @b else @l;
        shapes.bias | default(@l); shapes.parts[@i]; strides(@l); broadcastShape(@l, @l); withDim(@l, @i, @i);
        elementwiseCommonShape([@l, @l]); elementwiseCommonShape(shapes.parts); mergeBroadcast(@l, @L, [], []).a",
    ),
    ('m', "attrs.weights; [0.5, 2]; [3.0]", "[@f, @i]; @M + @L; @L + @M; @m[@i:@i]; @m if @b else @l"),
    ('s', "'a'; 'b'; attrs.mode; tensorDtypes.x", "@s ~ @s; @s + @s; @s if @B else @s; @s ~ @B; wgslType(@d)"),
    ('d', "'int8'; 'float16'; logicalDtypes.T", "slotDtype(@d); @d if @B else @d"),
    ('r', "attentionHeads([2, 5, 6], 3); attentionHeads(shapes.x, 1)", "attentionHeads(@l, @i); @r if @b else @r"),
];

pub struct Random {
    state: u64,
    /// The `derive` entries so far, each with its type.
    pub entries: Vec<(char, String)>,
}

fn forms(list: &str) -> Vec<&str> {
    list.split(';').map(str::trim).collect()
}

impl Random {
    /// Every form, `rounds` times over. Entry `i` is named `e<i>`.
    pub fn entries(seed: u64, rounds: usize) -> Vec<(char, String)> {
        let mut random = Self { state: seed, entries: Vec::new() };
        for round in 0..rounds {
            for (ty, leaves, inner) in TYPES {
                for form in forms(inner).into_iter().chain(forms(leaves).into_iter().filter(|_| round == 0)) {
                    let text = random.filled(form, round % 3);
                    random.entries.push((ty, text));
                }
            }
        }
        random.entries
    }

    fn below(&mut self, count: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % count
    }

    fn filled(&mut self, form: &str, depth: usize) -> String {
        let mut pieces = form.split('@');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let ty = piece.chars().next().unwrap();
            text += &self.of(ty.to_ascii_lowercase(), (ty.is_lowercase()).then_some(depth));
            text += &piece[1..];
        }
        text
    }

    /// A leaf if there is no `depth`.
    fn of(&mut self, ty: char, depth: Option<usize>) -> String {
        let (_, leaves, inner) = TYPES.into_iter().find(|row| row.0 == ty).unwrap();
        // A name makes a local. Only the first entries are named, which keeps expressions shallow.
        let named: Vec<_> = (0..self.entries.len().min(200)).filter(|i| self.entries[*i].0 == ty).collect();
        match depth {
            Some(_) if !named.is_empty() && self.below(6) == 0 => format!("e{}", named[self.below(named.len())]),
            Some(depth @ 1..) if self.below(4) > 0 => {
                let form = forms(inner)[self.below(forms(inner).len())];
                format!("({})", self.filled(form, depth - 1))
            }
            // The earlier leaves come up more often, as the later ones mostly fail.
            _ => {
                let count = forms(leaves).len();
                forms(leaves)[self.below(count).min(self.below(2 * count))].to_owned()
            }
        }
    }
}
