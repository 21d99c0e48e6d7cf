//! Moves limits towards the sorts and scans that they can cut short.

use crate::Plan;

pub(crate) fn push(plan: Plan) -> Plan {
    match plan {
        Plan::Limit { input, limit: Some(0), .. } => Plan::empty(input.output()),
        Plan::Limit { input, offset: 0, limit: None } => push(*input),
        Plan::Limit { input, offset, limit: Some(limit) } => apply(*input, offset, limit),
        other => other.map_inputs(push),
    }
}

fn apply(mut plan: Plan, offset: usize, limit: usize) -> Plan {
    let wanted = offset.saturating_add(limit);
    match &mut plan {
        Plan::Project { input, .. } => {
            **input = apply(input.take(), offset, limit);
            return plan;
        }
        Plan::Sort { limit: first, .. } => *first = Some(first.map_or(wanted, |first| first.min(wanted))),
        _ => {}
    }
    Plan::Limit { input: Box::new(push(plan)), offset, limit: Some(limit) }
}
