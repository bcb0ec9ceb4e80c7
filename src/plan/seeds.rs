//! Hands a swept `seed` on to the nodes after it, so that a repeat varies their luck too.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::Recipe;
use super::recipe::Point;
use crate::experiment;
use crate::table::Coordinates;

#[derive(Default)]
pub(super) struct Seeds {
    /// Tasks that share a recipe share their wiring. Each entry holds the recipe of its key, so the address stays its own.
    recipes: HashMap<(*const Recipe, u64), [Arc<Recipe>; 2]>,
}

impl Seeds {
    /// The point as it runs on inputs at this place: with their `seed`, unless it has one of its own.
    pub fn inherit<'p, 'a>(&mut self, point: &'p Point<'a>, inputs: &Coordinates) -> Cow<'p, Point<'a>> {
        let has_own =
            point.coordinates.contains_key("seed") || experiment::find(&point.variant.settings, "seed").is_some();
        let seed = inputs.get("seed").and_then(|seed| u64::try_from(seed.whole()?).ok());
        let (false, Some(seed), Some([file, _])) = (has_own, seed, point.recipe.seeds) else {
            return Cow::Borrowed(point);
        };
        let [_, recipe] = self.recipes.entry((Arc::as_ptr(&point.recipe), seed)).or_insert_with(|| {
            let reseeded = Recipe::clone(&point.recipe).with_seeds(Some([file, seed]));
            [Arc::clone(&point.recipe), Arc::new(reseeded.expect("the settings were JSON before"))]
        });
        Cow::Owned(Point { recipe: Arc::clone(recipe), ..point.clone() })
    }
}
