//! Finds what the user probably meant to type.

use super::label;

/// Longer input is truncated, because edit distance takes quadratic time.
const MAX_COMPARED_CHARS: usize = 320;

/// The candidate that is closest to `word`, no matter how different it is.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        .min_by_key(|candidate| distance(word, candidate))
}

/// Like `nearest`, but prefers a candidate that contains `word`. People type the part of a long
/// generated name that they remember, which can be fewer edits away from a short, unrelated name.
pub fn nearest_name<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let part = normalize(word);
    candidates.into_iter().min_by_key(|candidate| {
        let contains_word = normalize(candidate).contains(&part);
        (!contains_word, distance(word, candidate))
    })
}

/// The closest candidate, if it is close enough for `word` to be a typo of it.
pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let candidate = nearest(word, candidates)?;
    let max_distance = (candidate.len() / 4).max(2);
    (distance(word, candidate) <= max_distance).then_some(candidate)
}

/// The fix for `team:payments` or `team=payments`, where the user meant `team: payments`.
pub fn missing_space_fix(text: &str) -> Option<String> {
    let (key, value) = text.trim_end_matches(':').split_once([':', '='])?;
    if label::check_key(key).is_err() || value.is_empty() || value.starts_with(' ') {
        return None;
    }
    Some(format!(
        "write `{key}: {value}`, with a space after the colon"
    ))
}

fn distance(a: &str, b: &str) -> usize {
    strsim::osa_distance(&normalize(a), &normalize(b))
}

fn normalize(word: &str) -> String {
    let truncated: String = word.chars().take(MAX_COMPARED_CHARS).collect();
    truncated.to_lowercase()
}
