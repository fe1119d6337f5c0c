//! The rows of a sweep with their plan: picking the best, and the JSON through which shards merge.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::Goal;
use super::lists::MOST_ROWS;
use super::plan::Plan;
use super::row::Row;
use crate::environment::Environment;
use crate::failure::Failure;
use crate::stored::Stored;

const VERSION: u32 = 1;
const SHARD: Stored = Stored {
    kind: "shard",
    plural: "sweeps",
    version: VERSION,
    most_bytes: 1 << 30,
    expected: "a sweep, as `sweep --json` writes one",
    format: "a shard is JSON, from `--json` or `--out X.json`",
};

#[derive(Clone, Debug, Deserialize)]
pub struct Sheet {
    pub plan: Plan,
    /// In order. A shard has only some.
    pub rows: Vec<Row>,
}

impl Sheet {
    /// The position of the first of the best rows, for each combination of values on the axes `per`. They are in order.
    pub fn winners(&self, goal: Goal, per: &[usize]) -> Vec<usize> {
        let mut winners = BTreeMap::new();
        for (position, row) in self.rows.iter().enumerate() {
            let Some(score) = row.get(goal.field) else { continue };
            let group: Vec<_> = per.iter().map(|&axis| self.plan.choice(row.row, axis)).collect();
            if winners.get(&group).is_none_or(|(_, held)| goal.prefers(&score, held)) {
                winners.insert(group, (position, score));
            }
        }
        let mut positions: Vec<_> = winners.into_values().map(|(position, _)| position).collect();
        positions.sort_unstable();
        positions
    }

    pub fn failed(&self) -> usize {
        self.rows.iter().filter(|row| !row.is_ok()).count()
    }

    /// The error of a merge that lacks some rows.
    pub fn missing(&self) -> Failure {
        let first = 1 + self.rows.iter().zip(1..).take_while(|(row, number)| row.row == *number).count();
        let all = self.plan.rows();
        let count = all - self.rows.len();
        Failure::bad_input("shard", format!("a shard is missing: {count} of the {all} rows, such as row {first}"))
    }

    /// The fields of its JSON, but for `rows`.
    pub fn heading(&self, winners: &[&Row]) -> [(&'static str, Value); 6] {
        [
            ("version", json!(VERSION)),
            ("plan", json!(self.plan)),
            ("complete", json!(self.rows.len() == self.plan.rows())),
            ("failed", json!(self.failed())),
            ("best", json!(if let [only] = winners { Some(only) } else { None })),
            ("winners", winners.iter().map(|row| row.row).collect()),
        ]
    }

    fn read(path: &Path, environment: &Environment) -> Result<Self, Failure> {
        let bad = |cause: String| Err(SHARD.failure(path, cause));
        let sheet: Self = SHARD.read(path, environment)?;
        let rows = sheet.plan.rows();
        if sheet.plan.axes.is_empty() || !(1..=MOST_ROWS).contains(&rows) {
            return bad(format!("its plan must have an axis, and from 1 to {MOST_ROWS} rows"));
        }
        match sheet.rows.iter().find(|row| !(1..=rows).contains(&row.row)) {
            Some(stray) => bad(format!("it has a row {}, and its plan has rows 1 to {rows}", stray.row)),
            None => Ok(sheet),
        }
    }

    /// Joins shards. A row may come twice if it is the same both times.
    pub fn merge(first: &Path, others: &[PathBuf], environment: &Environment) -> Result<Self, Failure> {
        let Self { plan, rows } = Self::read(first, environment)?;
        let mut rows: BTreeMap<_, _> = rows.into_iter().map(|row| (row.row, row)).collect();
        for path in others {
            let shard = Self::read(path, environment)?;
            let bad = |cause: String| Err(SHARD.failure(path, cause));
            if (&shard.plan.fingerprint, &shard.plan.axes) != (&plan.fingerprint, &plan.axes) {
                let what = if shard.plan.axes == plan.axes { "program or its options" } else { "lists" };
                return bad(format!("it is from another sweep than {}: the {what} differ", first.display()));
            }
            for row in shard.rows {
                if rows.get(&row.row).is_some_and(|earlier| *earlier != row) {
                    return bad(format!("its row {} differs from that of an earlier file", row.row));
                }
                rows.insert(row.row, row);
            }
        }
        Ok(Self { plan, rows: rows.into_values().collect() })
    }
}
