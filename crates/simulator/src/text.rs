//! Formatting helpers for messages.

use std::{cmp::Reverse, collections::BTreeSet, fmt::Display};

use berth_api::{Name, ObjectReference, Resources, TargetCluster};
use itertools::Itertools;

/// `1 replica`, `2 replicas`.
pub fn pluralize(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// `a, b, c`, or `a, b and 7 more` if there are more than `limit` items.
pub fn join_truncated(limit: usize, items: impl IntoIterator<Item: Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(limit).join(", ");
    match items.count() {
        0 => shown,
        omitted_count => format!("{shown} and {omitted_count} more"),
    }
}

/// `Deployment default/web`.
pub fn format_full_name(ObjectReference { kind, namespace, name, .. }: &ObjectReference) -> String {
    format!("{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
}

/// `deployment/web`, as kubectl accepts it.
pub fn format_short_name(resource: &ObjectReference) -> String {
    format!("{}/{}", resource.kind.to_lowercase(), resource.name)
}

/// `a (4), b (2)`, largest first, or only the number of clusters if it is over `limit`.
pub(crate) fn format_targets(limit: usize, targets: &[TargetCluster]) -> String {
    if !(1..=limit).contains(&targets.len()) {
        return pluralize(targets.len(), "cluster");
    }
    let sorted = targets.iter().sorted_by_key(|target| (Reverse(target.replicas), &target.name));
    let format = |target: &TargetCluster| match target.replicas {
        0 => target.name.to_string(),
        replicas => format!("{} ({replicas})", target.name),
    };
    sorted.map(format).join(", ")
}

/// The candidate of which `word` is most likely a misspelling.
pub(crate) fn find_similar<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word = word.to_lowercase();
    let max_distance = if word.len() < 6 { 1 } else { 2 };
    // `member1` is more likely to mean `member-1` than `member2`.
    let get_digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
    let ranked = candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= max_distance)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= max_distance);
    let best = ranked.min_by_key(|&rank| (get_digits(&word) != get_digits(rank.1), rank));
    best.map(|(_, candidate)| candidate)
}

/// `; did you mean x?`, or an empty string.
pub fn suggest_spelling<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    find_similar(word, candidates).map_or_default(|similar| format!("; did you mean {similar}?"))
}

/// Capitalizes `text`, and appends a period unless it already ends a sentence.
pub fn to_sentence(mut text: String) -> String {
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    if text.ends_with(['.', '?']) { text } else { text + "." }
}

/// Makes `summary` a sentence that starts with the clusters that were removed, if any.
pub fn format_summary(removed_clusters: &BTreeSet<Name>, summary: String) -> String {
    to_sentence(match removed_clusters.len() {
        0 => summary,
        1 | 2 => format!("without {}, {summary}", removed_clusters.iter().join(" and ")),
        n => format!("without {n} clusters ({}), {summary}", join_truncated(3, removed_clusters)),
    })
}

/// Formats an `amount` from [`Resources`] as a Kubernetes quantity.
pub fn format_quantity(resource: &str, amount: i64) -> String {
    const BYTE_RESOURCES: [&str; 3] = ["memory", "ephemeral-storage", "hugepages-"];
    const BYTE_UNITS: [(i64, &str); 4] =
        [(1 << 40, "Ti"), (1 << 30, "Gi"), (1 << 20, "Mi"), (1 << 10, "Ki")];
    let is_bytes = BYTE_RESOURCES.iter().any(|prefix| resource.starts_with(prefix));
    let (unit, suffix) = match resource {
        "cpu" if (1..1000).contains(&amount) || amount % 100 != 0 => return format!("{amount}m"),
        "cpu" => (1000, ""),
        _ if is_bytes && let Some(unit) = BYTE_UNITS.iter().find(|unit| amount >= unit.0) => *unit,
        _ => return amount.to_string(),
    };
    let number = format!("{:.1}", amount as f64 / unit as f64);
    format!("{}{suffix}", number.trim_end_matches(".0"))
}

/// `cpu 1.5, memory 2Gi`. It omits `pods`, which every replica requests.
pub(crate) fn format_resources(resources: &Resources) -> String {
    let shown = resources.iter().filter(|(name, _)| *name != Resources::PODS);
    join_truncated(6, shown.map(|(name, n)| format!("{name} {}", format_quantity(name, n))))
}

/// ` (text)` with `prefix` before `text`, or an empty string if `text` is empty.
pub fn parenthesize(prefix: &str, text: String) -> String {
    if text.is_empty() { text } else { format!(" ({prefix}{text})") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_similar_prefers_same_digits() {
        assert_eq!(find_similar("member1", ["member2", "member-1", "member-2"]), Some("member-1"));
        assert_eq!(find_similar("tokyo", ["paris", "london"]), None);
    }

    #[test]
    fn format_quantity_uses_kubernetes_units() {
        let cpu = [250, 1500, 8000].map(|millicores| format_quantity("cpu", millicores));
        assert_eq!(cpu, ["250m", "1.5", "8"]);
        assert_eq!(format_quantity("memory", 3 << 29), "1.5Gi");
        assert_eq!(format_quantity("pods", 2048), "2048");
    }
}
