//! Decides for all the files of a table whether they have a header.

use querna_source::Result;

use super::header::{Verdict, judge, repeats_a_word};
use super::options::ReadOptions;
use super::sniff::Head;
use super::{shown, unsuited};

/// Whether each file has a header. The parts of one table all do, or none does.
pub(super) fn have_headers(heads: &[Head], options: &ReadOptions) -> Result<bool> {
    if let Some(given) = options.header {
        return Ok(given);
    }
    let verdicts: Vec<_> = heads.iter().map(|head| judge(head.table(), options)).collect();
    let with = |wanted| heads.iter().zip(&verdicts).find(|(_, verdict)| **verdict == wanted).map(|(head, _)| head);
    let first_line = |head: &'_ Head| head.table()[0].cells.clone();
    let doubt = |head: &Head, reason: String| {
        let cause = format!("this line may be a header or a row, since {reason}; pass header => true or false");
        Err(unsuited(&head.text, head.table()[0].start as u64, cause).into())
    };

    if let Some(named) = with(Verdict::Names) {
        let names = first_line(named);
        let mut others = heads.iter().zip(&verdicts);
        return match others.find(|(head, verdict)| **verdict == Verdict::Values && first_line(head) != names) {
            Some((head, _)) => {
                doubt(head, format!("'{}' has a header and this looks like none", named.text.path().display()))
            }
            None => Ok(true),
        };
    }
    if let Some(bare) = with(Verdict::Values) {
        // A part with one line of words shows too little to contradict the others.
        return match heads
            .iter()
            .zip(&verdicts)
            .find(|(head, verdict)| **verdict == Verdict::Words && head.table().len() > 1)
        {
            Some((head, _)) => doubt(head, format!("'{}' has no header", bare.text.path().display())),
            None => Ok(false),
        };
    }
    let all_start_alike = heads.len() > 1 && heads.iter().all(|head| first_line(head) == first_line(&heads[0]));
    for (head, verdict) in heads.iter().zip(verdicts).filter(|_| !all_start_alike) {
        if verdict == Verdict::Steps {
            return doubt(head, "its numbers rise in even steps as labels do, unlike those below".into());
        } else if let Verdict::Unclear(column) = verdict {
            let cell = shown(&head.table()[0].cells[column]);
            return doubt(
                head,
                format!("it has only words, and {cell} above the numbers or dates in field {}", column + 1),
            );
        }
        let (own, known) = (first_line(head), first_line(&heads[0]));
        let shares_a_name = own.iter().any(|name| known.iter().any(|other| name.eq_ignore_ascii_case(other)));
        if own != known && (!shares_a_name || repeats_a_word(head.table(), options)) {
            return doubt(head, format!("it has only words, and not those of '{}'", heads[0].text.path().display()));
        }
    }
    Ok(true)
}
