//! Finds the groups of simple regular expressions, a run of characters at a time.
//!
//! The `regex` crate finds groups byte by byte, and takes five times as long. This covers what people mostly extract
//! with: literals, repeated classes, and alternatives. It gives up on a text that would need a class beyond ASCII or
//! much backtracking, which is then left to that crate. So the time stays linear.

use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use crate::search::are_equal;

/// For each byte, whether a class has it. Beyond ASCII that is not known, unless the class has nothing there.
type Members = [Option<bool>; 256];

#[derive(Clone)]
enum Step {
    Literal(Box<[u8]>),
    /// As many characters of a class as will do, within bounds.
    Run {
        members: Box<Members>,
        least: usize,
        most: usize,
    },
    /// Goes on, and if that fails tries this other step.
    Fork(usize),
    Jump(usize),
    /// Notes the place in this slot. A group has two.
    Mark(usize),
    Start,
    End,
}

/// This text is one for the general matcher.
pub(super) struct GaveUp;

#[derive(Clone)]
pub(super) struct Backtracker {
    steps: Vec<Step>,
}

/// Where each group starts and ends.
pub(super) type Slots = [Option<usize>];

impl Backtracker {
    /// Each step that may be tried again takes a frame of the stack.
    const MOST_STEPS: usize = 200;

    /// `None` unless the expression is a simple one.
    pub(super) fn new(expression: &Hir) -> Option<Self> {
        let mut steps = vec![Step::Mark(0)];
        compile(expression, &mut steps)?;
        steps.push(Step::Mark(1));
        (steps.len() <= Self::MOST_STEPS).then_some(Self { steps })
    }

    /// Whether a match starts at `start`. If so, `slots` has its groups.
    #[inline]
    pub(super) fn matches_at(&self, text: &str, start: usize, slots: &mut Slots) -> Result<bool, GaveUp> {
        slots.fill(None);
        let budget = 4 * (text.len() - start + self.steps.len());
        Attempt { steps: &self.steps, text: text.as_bytes(), slots, budget }.resume(0, start)
    }
}

fn compile(expression: &Hir, steps: &mut Vec<Step>) -> Option<()> {
    match expression.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => steps.push(Step::Literal(literal.0.clone())),
        HirKind::Class(_) => steps.push(Step::Run { members: members_of(expression)?, least: 1, most: 1 }),
        HirKind::Look(Look::Start) => steps.push(Step::Start),
        HirKind::Look(Look::End) => steps.push(Step::End),
        HirKind::Capture(group) => {
            steps.push(Step::Mark(2 * group.index as usize));
            compile(&group.sub, steps)?;
            steps.push(Step::Mark(2 * group.index as usize + 1));
        }
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| compile(part, steps))?,
        HirKind::Alternation(choices) => either(choices, steps)?,
        HirKind::Repetition(Repetition { min, max, greedy: true, sub }) => match members_of(sub) {
            Some(members) => steps.push(Step::Run {
                members,
                least: *min as usize,
                most: max.map_or(usize::MAX, |max| max as usize),
            }),
            None if (*min, *max) == (0, Some(1)) => either(&[(**sub).clone(), Hir::empty()], steps)?,
            None => return None,
        },
        HirKind::Look(_) | HirKind::Repetition(_) => return None,
    }
    Some(())
}

fn either(choices: &[Hir], steps: &mut Vec<Step>) -> Option<()> {
    let ((last, others), mut jumps) = (choices.split_last()?, Vec::new());
    for choice in others {
        let fork = steps.len();
        steps.push(Step::Fork(0));
        compile(choice, steps)?;
        jumps.push(steps.len());
        steps.push(Step::Jump(0));
        steps[fork] = Step::Fork(steps.len());
    }
    compile(last, steps)?;
    let end = steps.len();
    jumps.into_iter().for_each(|jump| steps[jump] = Step::Jump(end));
    Some(())
}

/// For an expression of one character.
fn members_of(expression: &Hir) -> Option<Box<Members>> {
    let ranges: Vec<(u32, u32)> = match expression.kind() {
        HirKind::Literal(literal) if literal.0.len() == 1 => vec![(literal.0[0].into(), literal.0[0].into())],
        HirKind::Class(Class::Unicode(class)) => class.iter().map(|it| (it.start().into(), it.end().into())).collect(),
        HirKind::Class(Class::Bytes(class)) => class.iter().map(|it| (it.start().into(), it.end().into())).collect(),
        _ => return None,
    };
    let is_ascii = ranges.iter().all(|&(_, last)| last < 0x80);
    let has =
        |byte: u32| (is_ascii || byte < 0x80).then(|| ranges.iter().any(|range| (range.0..=range.1).contains(&byte)));
    Some(Box::new(std::array::from_fn(|byte| has(byte as u32))))
}

struct Attempt<'a> {
    steps: &'a [Step],
    text: &'a [u8],
    slots: &'a mut Slots,
    /// How many more steps and bytes may be tried.
    budget: usize,
}

impl Attempt<'_> {
    fn spend(&mut self, work: usize) -> Result<(), GaveUp> {
        self.budget = self.budget.checked_sub(work).ok_or(GaveUp)?;
        Ok(())
    }

    /// Whether the steps from this one on match from `at` on. If not, the slots are as they were.
    fn resume(&mut self, mut step: usize, mut at: usize) -> Result<bool, GaveUp> {
        while let Some(current) = self.steps.get(step) {
            self.spend(1)?;
            step += 1;
            let rest = &self.text[at..];
            match current {
                Step::Literal(bytes) if rest.get(..bytes.len()).is_some_and(|it| are_equal(it, bytes)) => {
                    at += bytes.len()
                }
                Step::Start if at == 0 => {}
                Step::End if rest.is_empty() => {}
                Step::Literal(_) | Step::Start | Step::End => return Ok(false),
                Step::Jump(other) => step = *other,
                Step::Fork(_) if self.resume(step, at)? => return Ok(true),
                Step::Fork(other) => step = *other,
                Step::Mark(slot) => {
                    // Nothing repeats, so a slot is set once. That is best left until the rest has matched.
                    let matches = self.resume(step, at)?;
                    self.slots[*slot] = matches.then_some(at);
                    return Ok(matches);
                }
                Step::Run { members, least, most } => {
                    let rest = &rest[..rest.len().min(*most)];
                    let longest = rest.iter().take_while(|&&byte| members[usize::from(byte)] == Some(true)).count();
                    rest.get(longest).map_or(Some(false), |&byte| members[usize::from(byte)]).ok_or(GaveUp)?;
                    self.spend(longest)?;
                    for len in (*least..=longest).rev() {
                        if self.resume(step, at + len)? {
                            return Ok(true);
                        }
                    }
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
