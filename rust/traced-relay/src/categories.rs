//! The categories that a session asks for.

use prost::Message;

#[derive(Message)]
struct DataSourceConfig {
    #[prost(message, optional, tag = "113")]
    track_event_config: Option<Categories>,
}

/// The two lists of a `TrackEventConfig`.
#[derive(Clone, Message)]
pub struct Categories {
    #[prost(string, repeated, tag = "1")]
    disabled: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    enabled: Vec<String>,
}

impl Categories {
    /// Reads them from an encoded `DataSourceConfig`. All are included if it names none.
    pub fn of(config: &[u8]) -> Self {
        let config = DataSourceConfig::decode(config).ok();
        config.and_then(|config| config.track_event_config).unwrap_or_default()
    }

    /// As the SDK decides for its own events: by whole names, then by `prefix*`, then by `*`.
    pub fn include(&self, category: &str) -> bool {
        let closest = |patterns: &[String]| {
            let closeness = |pattern: &String| match pattern.split_once('*') {
                None => (pattern == category).then_some(3),
                Some(("", _)) => Some(1),
                Some((prefix, _)) => category.starts_with(prefix).then_some(2),
            };
            patterns.iter().filter_map(closeness).max()
        };
        closest(&self.enabled) >= closest(&self.disabled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_pattern_decides_and_enabling_wins_a_tie() {
        let included = |enabled: &str, disabled: &str| {
            let [enabled, disabled] =
                [enabled, disabled].map(|list| list.split_whitespace().map(Into::into).collect());
            let track_event_config = Some(Categories { enabled, disabled });
            let categories =
                Categories::of(&DataSourceConfig { track_event_config }.encode_to_vec());
            let all = ["user", "rocm_hip", "rocm_hsa"].into_iter();
            all.filter(|name| categories.include(name)).collect::<Vec<_>>().join(" ")
        };
        assert!(Categories::of(&[]).include("user"));
        assert_eq!(included("user", ""), "user rocm_hip rocm_hsa");
        assert_eq!(included("user", "*"), "user");
        assert_eq!(included("*", "rocm*"), "user");
        assert_eq!(included("rocm*", "rocm_hsa *"), "rocm_hip");
        assert_eq!(included("user", "user rocm_h*"), "user");
    }
}
