//! Finds, without a node, what makes a template that compiles go wrong on every node that reaches it.

use minijinja::machinery::Token;

use super::key::Key;
use super::label::{self, SyntaxError};
use super::message::quoted;
use super::template::{self, Template};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("`{0}` is not defined")]
    UnknownName(String),
    #[error("there is no test `{0}`")]
    UnknownTest(String),
    #[error("there is no method `{0}`")]
    UnknownMethod(String),
    #[error("its text {} has a character that no value may have", quoted(.0))]
    InvalidText(String),
    #[error("a providerID has `://` in it, which no value may have")]
    WholeProviderId,
    #[error("{0}")]
    ConstantFails(String),
}

impl Fault {
    pub fn message(&self, key: &Key) -> String {
        match self {
            // With `default`, the template does give a value.
            Self::UnknownName(_) => format!("in the template for {key}, {self}"),
            _ => format!("the template for {key} cannot give a value: {self}"),
        }
    }

    pub fn fix(&self) -> &'static str {
        match self {
            Self::UnknownName(_) => "use `pool`, `name`, `labels` or `providerID`",
            Self::UnknownTest(_) => "use `defined`, `undefined`, `startingwith` or `endingwith`",
            Self::UnknownMethod(_) => "use a filter or a test, as in `name | split('-') | first`",
            Self::InvalidText(_) => "use only letters, digits, `-`, `_` and `.` outside the braces",
            Self::WholeProviderId => "take a part of it, as in `providerID | split('/') | last`",
            Self::ConstantFails(_) => "correct the template, or write the value itself",
        }
    }
}

pub fn find(template: &Template, key: &Key) -> Option<Fault> {
    if let Some(name) = template.overlooked_name() {
        return Some(Fault::UnknownName(name));
    }
    let tokens: Vec<Token<'_>> = template::tokens(template.source()).collect();
    let takes_any_text = matches!(key, Key::Annotation(_));
    for start in 0..tokens.len() {
        let fault = match &tokens[start..] {
            [Token::Dot, ..] if is_loop_variable(&tokens[..start]) => None,
            [Token::Dot, Token::Ident(name), Token::ParenOpen, ..] => {
                Some(Fault::UnknownMethod(name.to_string()))
            }
            [Token::Ident("is"), ..] if matches!(tokens[..start], [.., Token::Dot]) => None,
            [
                Token::Ident("is"),
                Token::Ident("not"),
                Token::Ident(name),
                ..,
            ]
            | [Token::Ident("is"), Token::Ident(name), ..] => {
                (!template::is_known_test(name)).then(|| Fault::UnknownTest(name.to_string()))
            }
            _ if takes_any_text => None,
            [
                Token::VariableStart,
                Token::Ident("providerID"),
                Token::VariableEnd,
                ..,
            ] => Some(Fault::WholeProviderId),
            [Token::TemplateData(text), ..] => {
                let is_invalid =
                    matches!(label::check_value(text), Err(SyntaxError::InvalidCharacter));
                is_invalid.then(|| Fault::InvalidText(text.to_string()))
            }
            _ => None,
        };
        if fault.is_some() {
            return fault;
        }
    }
    let reason = match template.render_constant()? {
        Ok(value) => format!("{}: {}", quoted(&value), key.check_value(&value).err()?),
        Err(error) => error.to_string(),
    };
    Some(Fault::ConstantFails(reason))
}

/// `loop` is the only value that has methods.
fn is_loop_variable(tokens_before: &[Token<'_>]) -> bool {
    matches!(tokens_before, [.., Token::Ident("loop")])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::name::{NodeName, PoolName};
    use crate::model::string_map::StringMap;
    use crate::model::template::TemplateContext;

    #[test]
    fn a_fault_is_found_exactly_if_the_template_fails_on_an_ordinary_node() {
        let key = Key::Label("k".into());
        let context = TemplateContext {
            pool: Some(&PoolName::new("gpu")),
            name: &NodeName::new("rack-1"),
            labels: &StringMap::from_iter([("is", "x")]),
            provider_id: Some(&"aws:///zone/i-1".into()),
        };
        for (source, fails) in [
            ("{{ 'a' if name is startswith('r') else 'b' }}", true),
            ("{{ 'a' if name is not string else 'b' }}", true),
            ("{{ name.split('-')[0] }}", true),
            ("{{ labels.get('a', 'b') }}", true),
            ("{{ pool }} {{ name }}", true),
            ("{{ pool }}/{{ name }}", true),
            ("{{ providerID }}", true),
            ("{{ 'a b' }}", true),
            ("{{ 1 + 'a' }}", true),
            ("{{ 'a' if name is not startingwith('r') else 'b' }}", false),
            ("{{ labels.is if labels.is is defined else 'b' }}", false),
            (
                "{% for c in 'ab' %}{{ loop.cycle(pool, 'x') }}{% endfor %}",
                false,
            ),
            ("{{ pool }} {{- name }}\n", false),
            ("{{ pool }}-.{{ providerID | split('/') | last }}", false),
            ("{{ 'a.b(' | length }}", false),
        ] {
            let template = Template::parse(source).unwrap();
            let value = template.render(&context);
            let is_valid = value.is_ok_and(|value| key.check_value(&value).is_ok());
            assert_eq!(!is_valid, fails, "{source}");
            assert_eq!(find(&template, &key).is_some(), fails, "{source}");
        }
    }

    #[test]
    fn a_misspelt_name_is_found_in_a_slice_and_in_its_own_assignment() {
        for (source, is_misspelt) in [
            ("{{ nmae[:5] }}", true),
            ("{{ pool }}-{{ (nmae | default('none'))[:4] }}", true),
            ("{% set nmae = nmae %}{{ nmae }}", true),
            ("{{ name[:5] }}", false),
            ("{% set nmae = name %}{{ nmae[:5] }}", false),
            (
                "{% for a, b in [['x', 'y']] if a %}{{ b[:loop.index] }}{% endfor %}",
                false,
            ),
        ] {
            let fault = find(&Template::parse(source).unwrap(), &Key::Label("k".into()));
            let expected = is_misspelt.then(|| Fault::UnknownName("nmae".into()));
            assert_eq!(fault, expected, "{source}");
        }
    }

    #[test]
    fn an_annotation_may_have_any_text() {
        let template = Template::parse("{{ pool }}: {{ providerID }}").unwrap();
        assert_eq!(find(&template, &Key::Annotation("k".into())), None);
    }
}
