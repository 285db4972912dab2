//! `$filter`: `lexer` and `parser` make an `expression`, which says whether an entity matches,
//! and `plan` says where in a table the matches can be.

mod expression;
mod lexer;
mod parser;
mod plan;

use std::sync::OnceLock;

use self::expression::Expression;
use super::{PropertyNames, TimeClause};
use crate::Result;
use crate::model::{DateTime, Entity, KeyRange, PERIOD, Period, Value};

#[derive(Clone, Debug)]
pub struct Filter {
    expression: Expression,
    /// The same for an entity with a period, if the filter mentions that.
    over_period: Option<Expression>,
    names: PropertyNames,
    time_clause: Option<TimeClause>,
    plan: OnceLock<Vec<KeyRange>>,
}

impl Filter {
    /// A blank filter matches everything.
    pub fn parse(text: &str) -> Result<Self> {
        let mut names = PropertyNames::default();
        let (expression, time_clause) = if text.trim().is_empty() {
            (Expression::Constant(true), None)
        } else {
            parser::parse(text, &mut names)?
        };
        let over_period = PERIOD.iter().any(|name| names.find(name).is_some()).then(|| {
            let mut expression = expression.clone();
            expression.edit_literals(&|slot, literal| {
                let is_last = matches!(literal, Value::DateTime(it) if it.means_still_current());
                if is_last && names.find(PERIOD[1]) == Some(slot) {
                    *literal = Value::DateTime(DateTime::MAX);
                }
            });
            expression
        });
        Ok(Self { expression, over_period, names, time_clause, plan: OnceLock::new() })
    }

    /// It is no part of what [`Self::matches`] judges.
    pub fn time_clause(&self) -> Option<TimeClause> {
        self.time_clause
    }

    /// Whether the entity matches. It is given its period, if that is to be shown.
    pub fn admits(&self, entity: &mut Entity<'_>, period: Period) -> bool {
        let stored = entity.properties.len();
        match period {
            Period::Shown { end } => entity.show_period(end),
            Period::Hidden if self.over_period.is_some() => entity.show_period(DateTime::MAX),
            Period::Hidden | Period::None => {}
        }
        let has_end = entity.properties[stored..].iter().any(|it| it.name == PERIOD[1]);
        let expression = self.over_period.as_ref().filter(|_| has_end).unwrap_or(&self.expression);
        let matches = expression.holds(&self.names.pick(entity.values()));
        if period == Period::Hidden {
            entity.properties.truncate(stored);
        }
        matches
    }

    /// Whether something with these properties matches.
    pub fn matches<'a>(&self, values: impl Iterator<Item = (&'a str, Value<'a>)>) -> bool {
        self.expression.holds(&self.names.pick(values))
    }

    /// The same filter with its strings in lower case, for values that ignore case.
    pub fn into_lowercase(mut self) -> Self {
        self.expression.edit_literals(&|_, literal| {
            if let Value::String(text) = literal {
                text.to_mut().make_ascii_lowercase();
            }
        });
        self
    }

    pub(super) fn is_on_one_key(&self) -> bool {
        // Planning a long filter takes time itself.
        self.expression.is_small() && matches!(self.key_ranges(), [range] if range.is_one_key())
    }

    /// Ascending, disjoint ranges that hold every match, and perhaps more.
    pub fn key_ranges(&self) -> &[KeyRange] {
        self.plan.get_or_init(|| plan::key_ranges(&self.expression, &self.names))
    }
}
