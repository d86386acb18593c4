//! The forms that ids and names take, for telling whether a pattern can match any of them.

/// A set of lower-case texts. A capital stands for one character of a class, and `+` repeats the
/// character before it. Anything else stands for itself.
pub struct Shape(Vec<Slot>);

struct Slot {
    symbol: char,
    repeats: bool,
}

impl Slot {
    fn takes(&self, c: char) -> bool {
        match self.symbol {
            'D' => c.is_ascii_digit(),
            'H' => c.is_ascii_hexdigit(),
            'L' => c.is_ascii_lowercase(),
            // Words, with hyphens between them.
            'W' => c.is_ascii_lowercase() || c == '-',
            // The name of an Azure resource or resource group.
            'A' => c.is_ascii_alphanumeric() || !c.is_ascii() || "-_.()".contains(c),
            literal => c == literal,
        }
    }
}

impl Shape {
    pub fn new(form: &str) -> Self {
        let mut slots: Vec<Slot> = Vec::new();
        for symbol in form.chars() {
            match slots.last_mut() {
                Some(last) if symbol == '+' => last.repeats = true,
                Some(_) | None => slots.push(Slot { symbol, repeats: false }),
            }
        }
        Self(slots)
    }

    /// Whether a lower-case pattern matches at least one text of this shape.
    pub fn admits(&self, pattern: &str) -> bool {
        // Each number of slots that the pattern so far can have filled, in order.
        let mut filled = vec![0];
        for c in pattern.chars() {
            let Some(&fewest) = filled.first() else { return false };
            if c == '*' {
                filled = (fewest..=self.0.len()).collect();
                continue;
            }
            let takes = |slot: &Slot| c == '?' || slot.takes(c);
            let advance = |&count: &usize| {
                let stays = self.0[..count].last().is_some_and(|it| it.repeats && takes(it));
                let moves = self.0.get(count).is_some_and(takes);
                stays.then_some(count).into_iter().chain(moves.then_some(count + 1))
            };
            filled = filled.iter().flat_map(advance).collect();
            filled.dedup();
        }
        filled.contains(&self.0.len())
    }
}
