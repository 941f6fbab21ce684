//! The API server's syntax for keys, values and names (apimachinery, `pkg/util/validation`).

const MAX_VALUE_LENGTH: usize = 63;
const MAX_SUBDOMAIN_LENGTH: usize = 253;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("it is empty")]
    Empty,
    #[error("it is longer than {0} characters")]
    TooLong(usize),
    #[error("it may contain only letters, digits, `-`, `_` and `.`")]
    InvalidCharacter,
    #[error("it must start and end with a letter or digit")]
    InvalidStartOrEnd,
    #[error("the part before `/` must be a lowercase DNS name, such as example.com")]
    InvalidPrefix,
}

/// Checks the key of a label or taint: a name with an optional DNS prefix.
pub fn check_key(key: &str) -> Result<(), SyntaxError> {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        Some(_) => return Err(SyntaxError::InvalidPrefix),
        None => key,
    };
    if name.is_empty() {
        Err(SyntaxError::Empty)
    } else {
        check_value(name)
    }
}

/// Checks the value of a label or taint.
pub fn check_value(value: &str) -> Result<(), SyntaxError> {
    let punctuation = ['-', '_', '.'];
    if !value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(&c))
    {
        Err(SyntaxError::InvalidCharacter)
    } else if value.len() > MAX_VALUE_LENGTH {
        Err(SyntaxError::TooLong(MAX_VALUE_LENGTH))
    } else if value.starts_with(punctuation) || value.ends_with(punctuation) {
        Err(SyntaxError::InvalidStartOrEnd)
    } else {
        Ok(())
    }
}

/// Whether `text` has a placeholder for a tool such as Helm or envsubst to fill in. No valid
/// label, name or taint contains `{{` or `$`.
pub fn is_placeholder(text: &str) -> bool {
    text.contains("{{") || text.contains('$')
}

/// Whether `name` is a DNS subdomain, as the name of a node or a policy must be.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= MAX_SUBDOMAIN_LENGTH && name.split('.').all(is_subdomain_part)
}

fn is_subdomain_part(part: &str) -> bool {
    !part.is_empty()
        && !part.starts_with('-')
        && !part.ends_with('-')
        && part
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

/// Whether the prefix of `key` is `domain` or one of its subdomains.
pub fn is_in_domain(key: &str, domain: &str) -> bool {
    is_in_any_domain(key, &[domain])
}

pub fn is_in_any_domain(key: &str, domains: &[&str]) -> bool {
    key.split_once('/').is_some_and(|(prefix, _)| {
        let mut rests = domains
            .iter()
            .filter_map(|domain| prefix.strip_suffix(domain));
        rests.any(|rest| rest.is_empty() || rest.ends_with('.'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_servers_syntax() {
        let long = "x".repeat(64);
        for (key, expected) in [
            ("team", Ok(())),
            ("example.com/A_b.c-d", Ok(())),
            (&long[1..], Ok(())),
            (&long, Err(SyntaxError::TooLong(63))),
            ("", Err(SyntaxError::Empty)),
            ("example.com/", Err(SyntaxError::Empty)),
            ("/team", Err(SyntaxError::InvalidPrefix)),
            ("Example.com/team", Err(SyntaxError::InvalidPrefix)),
            ("a/b/c", Err(SyntaxError::InvalidCharacter)),
            ("team:payments", Err(SyntaxError::InvalidCharacter)),
            ("-team", Err(SyntaxError::InvalidStartOrEnd)),
        ] {
            assert_eq!(check_key(key), expected, "{key}");
        }
    }

    #[test]
    fn a_domain_covers_its_subdomains_and_not_its_lookalikes() {
        assert!(is_in_domain("k8s.io/a", "k8s.io") && is_in_domain("x.k8s.io/a", "k8s.io"));
        assert!(!is_in_domain("x-k8s.io/a", "k8s.io") && !is_in_domain("k8s.io", "k8s.io"));
    }
}
