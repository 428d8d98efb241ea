//! Constants that the macro cannot see. A launch makes up their values, so a mistake that needs one is only a warning.

use tt_kernel_ir::ir::ParamKind;

use super::inputs::{Valid, with_tile_widths};
use super::repair::{Repair, Way};
use crate::Finding;
use crate::sample::model::Model;
use crate::verdict::Obstacle;

/// The constants of generic pages and modes of DST. The host may choose either value.
const FLAGS: [&str; 3] = ["::IS_ROW", "::WIDE", "::FULL"];

pub(super) struct Unseen<'a>(Vec<&'a str>);

impl<'a> Unseen<'a> {
    pub(super) fn new(model: &Model<'a>, const_generics: &[String]) -> Self {
        let params = model.program.functions().flat_map(|function| &function.params);
        let symbols = params.filter(|param| matches!(param.kind, ParamKind::Symbol(_))).map(|param| &param.name);
        let is_chosen = |name: &String| const_generics.contains(name) || FLAGS.iter().any(|flag| name.ends_with(flag));
        let is_stated = |name: &str| {
            let mut formulas = model.requirements.iter().map(|requirement| requirement.formula);
            formulas.any(|it| it.function.params.len() == 1 && Repair::new(it, Way::Usual, &[]).ties(name, 0))
        };
        let mut names: Vec<_> = symbols.filter(|name| !is_chosen(name)).map(String::as_str).collect();
        names.sort_unstable();
        names.dedup();
        names.retain(|name| !is_stated(name));
        Self(names)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same launch without their values, unless a requirement needs one.
    pub(super) fn hidden_in(&self, model: &Model<'_>, valid: &Valid) -> Option<Valid> {
        let mut launch = valid.launch.clone();
        launch.witness.values.retain(|(name, _)| !self.0.contains(&name.as_str()));
        let setup = with_tile_widths(model, model.setup(&launch.witness).ok()?);
        Some(Valid { launch, setup, is_whole: valid.is_whole })
    }

    pub(super) fn obstacle(&self, mut finding: Finding) -> Obstacle {
        let names = self.0.join("` or `");
        let error = &mut finding.diagnostic;
        error.message = format!("the compiler cannot see `{names}`, and for some values {}", error.message);
        error.help = Some(format!("state the value in `tensors(..)`, as in `{} == 1`", self.0[0]));
        finding.into()
    }
}
