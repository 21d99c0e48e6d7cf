//! The table of a set's files as a source, whose statistics are those of all its files together.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::SchemaRef;

use super::scan::SetScan;
use super::table::{FileTable, Member, Origin};
use crate::{Buckets, ColumnStatistics, Morsels, Result, ScanRequest, Source};

impl Source for FileTable {
    fn describe(&self) -> String {
        let (format, files) = (self.set.reader.format(), &self.set.files);
        match files.len() {
            0 => format!("{format}, no files"),
            1 => format!("{format} '{}'", self.set.path(0).display()),
            count => format!("{format} '{}' and {} more", self.set.path(0).display(), count - 1),
        }
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.members.iter().map(|member| member.opened.table.estimated_rows()).sum()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let united = |members: &[&Member]| {
            members.iter().map(|member| self.member_statistics(member, column)).reduce(of_both).unwrap_or_default()
        };
        let compute = || {
            let mut members: Vec<_> = self.members.iter().collect();
            let all = united(&members);
            if self.buckets().is_none_or(|buckets| buckets.keys != [column]) {
                return all;
            }
            // No key is in two buckets.
            let bucket = |member: &&Member| self.set.buckets[0].of_files[member.opened.file];
            members.sort_by_key(bucket);
            let each: Vec<_> = members.chunk_by(|a, b| bucket(a) == bucket(b)).map(|it| united(it).distinct).collect();
            let most = each.iter().flatten().copied().reduce(f64::max);
            ColumnStatistics { distinct: each.iter().map(|distinct| distinct.or(most)).sum(), ..all }
        };
        self.statistics[column].get_or_init(compute).clone()
    }

    fn buckets(&self) -> Option<Buckets> {
        let buckets = self.set.buckets.first().filter(|buckets| buckets.is_by_name)?;
        let are_known = self.members.iter().all(|member| buckets.of_files[member.opened.file].is_some());
        are_known.then_some(Buckets {
            keys: buckets.columns(self.schema.fields())?,
            count: buckets.count,
            is_part: self.is_part,
        })
    }

    fn part(&self, part: i32, parts: i32) -> Option<Arc<dyn Source>> {
        let of_files = &self.set.buckets.first()?.of_files;
        let mut table =
            Self { is_part: true, statistics: vec![OnceLock::new(); self.statistics.len()], ..self.clone() };
        table.members.retain(|member| of_files[member.opened.file].is_some_and(|bucket| bucket % parts == part));
        Some(Arc::new(table))
    }

    fn may_be_misjudged(&self) -> bool {
        self.members.iter().any(|member| member.opened.table.may_be_misjudged())
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        Ok(Arc::new(SetScan::new(self, request)?))
    }
}

impl FileTable {
    fn member_statistics(&self, member: &Member, column: usize) -> ColumnStatistics {
        match member.origin(column) {
            Origin::Stored(position) => member.opened.table.statistics(*position),
            Origin::Converted(..) => ColumnStatistics::default(),
            Origin::Constant => self.constant(member, column).map_or_else(
                |_| ColumnStatistics::default(),
                |value| ColumnStatistics {
                    range: value.stored_integer().map(|value| value..=value),
                    never_null: !value.is_null(),
                    distinct: Some(1.0),
                    ..ColumnStatistics::default()
                },
            ),
        }
    }
}

/// What is known of the rows of two tables together.
fn of_both(a: ColumnStatistics, b: ColumnStatistics) -> ColumnStatistics {
    let ranges = a.range.zip(b.range);
    let are_apart = ranges.as_ref().is_some_and(|(a, b)| a.end() < b.start() || b.end() < a.start());
    let estimates = a.distinct.into_iter().chain(b.distinct);
    ColumnStatistics {
        range: ranges.map(|(a, b)| *a.start().min(b.start())..=*a.end().max(b.end())),
        never_null: a.never_null && b.never_null,
        distinct: estimates.reduce(|a, b| if are_apart { a + b } else { a.max(b) }),
        ..ColumnStatistics::default()
    }
}
