//! Templates, which compute a value for each node within limits on work and memory.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use minijinja::machinery::{Instruction, Token, get_compiled_template, tokenize};
use minijinja::value::Object;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value, filters, tests as is};

use super::name::{NodeName, PoolName};
use super::string_map::StringMap;
use super::text::Text;

const VARIABLES: [&str; 4] = ["pool", "name", "labels", "providerID"];
/// Each `Template` has its own environment, which holds it under this name.
const TEMPLATE_NAME: &str = "value";
/// The limit on a template's source, and also on its output.
const MAX_BYTES: usize = 4096;
/// The limit on minijinja's fuel, which counts the instructions that a template executes.
const MAX_STEPS: u64 = 10_000;
/// The limit on how many copies of a value a template can concatenate. See `check_growth`.
const MAX_GROWTH: usize = 4096;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("it exceeds the limit of {MAX_BYTES} bytes for a template and for its output")]
    TooLong,
    #[error("it exceeds the limit on a template's work")]
    TooMuchWork,
    #[error("`{0}` is not allowed, because it could bypass the limit on a template's work")]
    Unbounded(String),
    #[error("`{0}` is not defined; a template can use pool, name, labels and providerID")]
    UnknownName(String),
    #[error("it uses something that the node does not have")]
    Undefined,
}

/// The parts of a node that a template can use.
pub struct TemplateContext<'a> {
    pub pool: Option<&'a PoolName>,
    pub name: &'a NodeName,
    pub labels: &'a StringMap,
    pub provider_id: Option<&'a Text>,
}

#[derive(Clone, Debug)]
pub struct Template {
    source: Text,
    environment: Box<Environment<'static>>,
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// Stands in for the variables, and notices a use of the node that `used_variables` has left out.
#[derive(Debug)]
struct WithoutNode {
    pool: Option<PoolName>,
    was_node_read: AtomicBool,
}

impl Object for WithoutNode {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        match (name.as_str()?, &self.pool) {
            ("pool", Some(pool)) => Some(pool.as_text().into()),
            (name, _) => {
                self.was_node_read
                    .fetch_or(VARIABLES.contains(&name), Ordering::Relaxed);
                None
            }
        }
    }
}

/// The base environment. It has only filters whose result is no larger than their input, or that
/// limit the size of their result.
static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(MAX_STEPS));
    environment.add_filter("capitalize", filters::capitalize);
    environment.add_filter("default", filters::default);
    environment.add_filter("first", filters::first);
    environment.add_filter("int", filters::int);
    environment.add_filter("join", join);
    environment.add_filter("last", filters::last);
    environment.add_filter("length", |value| filters::length(&require_defined(value)?));
    environment.add_filter("lower", filters::lower);
    environment.add_filter("replace", replace);
    environment.add_filter("split", filters::split);
    environment.add_filter("string", filters::string);
    environment.add_filter("title", filters::title);
    environment.add_filter("trim", filters::trim);
    environment.add_filter("upper", filters::upper);
    environment.add_test("defined", is::is_defined);
    environment.add_test("undefined", is::is_undefined);
    environment.add_test("startingwith", is::is_startingwith);
    environment.add_test("endingwith", is::is_endingwith);
    environment
});

impl Template {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn is_template(text: &str) -> bool {
        text.contains("{{") || text.contains("{%")
    }

    pub fn parse(source: &str) -> Result<Self, Error> {
        if source.len() > MAX_BYTES {
            return Err(Error::TooLong);
        }
        check_growth(source)?;
        let mut environment = Box::new(ENVIRONMENT.clone());
        environment.add_template_owned(TEMPLATE_NAME, source.to_owned())?;
        let template = Self {
            source: source.into(),
            environment,
        };
        template.check_variables()?;
        template.check_filters()?;
        Ok(template)
    }

    pub fn render(&self, context: &TemplateContext<'_>) -> Result<String, Error> {
        let optional = |text: Option<&Text>| text.map_or(Value::UNDEFINED, Value::from);
        let values = [
            optional(context.pool.map(PoolName::as_text)),
            Value::from(context.name.as_text()),
            Value::from_pairs(context.labels.iter()),
            optional(context.provider_id),
        ];
        self.render_with(Value::from_pairs(VARIABLES.into_iter().zip(values)))
    }

    fn render_with(&self, variables: Value) -> Result<String, Error> {
        // minijinja can stream only to a byte writer. A write past the end of this buffer fails,
        // which stops the template as soon as its output is too long.
        let mut buffer = [0; MAX_BYTES];
        let mut unused = &mut buffer[..];
        self.environment
            .get_template(TEMPLATE_NAME)?
            .render_captured_to(variables, &mut unused)?;
        let length = MAX_BYTES - unused.len();
        match str::from_utf8(&buffer[..length]) {
            Ok(output) => Ok(output.to_owned()),
            Err(error) => Err(Error::Invalid(error.to_string())),
        }
    }

    /// Whether the template's source contains `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.source.contains(text)
    }

    /// The value on every node of `pool`. `None` if it depends on more than the pool's name.
    pub fn render_for_pool(&self, pool: &PoolName) -> Option<String> {
        self.render_without_node(Some(pool))?.ok()
    }

    /// The value on every node. `None` if it depends on the node.
    pub(super) fn render_constant(&self) -> Option<Result<String, Error>> {
        self.render_without_node(None)
    }

    fn render_without_node(&self, pool: Option<&PoolName>) -> Option<Result<String, Error>> {
        let is_known = |variable: &String| pool.is_some() && variable == "pool";
        if !self.used_variables().ok()?.iter().all(is_known) {
            return None;
        }
        let variables = Arc::new(WithoutNode {
            pool: pool.cloned(),
            was_node_read: AtomicBool::new(false),
        });
        let result = self.render_with(Value::from_dyn_object(variables.clone()));
        (!variables.was_node_read.load(Ordering::Relaxed)).then_some(result)
    }

    /// minijinja leaves out `name` in `name[:5]` and in `set name = name`.
    fn used_variables(&self) -> Result<HashSet<String>, Error> {
        let template = self.environment.get_template(TEMPLATE_NAME)?;
        Ok(template.undeclared_variables(false))
    }

    /// A name that is not defined, in a place that `used_variables` leaves out. That is only worth a
    /// warning, because release 0.1.0 accepts such a template.
    pub(super) fn overlooked_name(&self) -> Option<String> {
        let template = self.environment.get_template(TEMPLATE_NAME).ok()?;
        let instructions = &get_compiled_template(&template).instructions;
        let mut defined = Vec::from(VARIABLES);
        defined.push("loop");
        for instruction in (0..).map_while(|index| instructions.get(index)) {
            match instruction {
                Instruction::StoreLocal(name) => defined.push(name),
                Instruction::Lookup(name) if !defined.contains(name) => {
                    return Some(name.to_string());
                }
                _ => {}
            }
        }
        None
    }

    fn check_variables(&self) -> Result<(), Error> {
        // The set is unordered, so `min` keeps the error the same from run to run.
        let unknown = self
            .used_variables()?
            .into_iter()
            .filter(|name| !VARIABLES.contains(&name.as_str()))
            .min();
        match unknown {
            Some(name) => Err(Error::UnknownName(name)),
            None => Ok(()),
        }
    }

    /// minijinja looks up a filter only when it runs it. This runs each filter once, so that a
    /// typo is reported when the policy is loaded.
    fn check_filters(&self) -> Result<(), Error> {
        let tokens: Vec<Token<'_>> = tokens(&self.source).collect();
        for pair in tokens.windows(2) {
            if let [Token::Pipe, Token::Ident(name)] = pair
                && let Err(error) = ENVIRONMENT.render_str(&format!("{{{{ ''|{name} }}}}"), ())
                && error.kind() == ErrorKind::UnknownFilter
            {
                return Err(error.into());
            }
        }
        Ok(())
    }
}

pub(super) fn is_known_test(name: &str) -> bool {
    let result = ENVIRONMENT.render_str(&format!("{{{{ '' is {name} }}}}"), ());
    !result.is_err_and(|error| error.kind() == ErrorKind::UnknownTest)
}

/// Stops at the first syntax error, which is reported when the template is compiled.
pub(super) fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    tokenize(source, false, Default::default())
        .map_while(Result::ok)
        .map(|(token, _)| token)
}

/// Limits how many copies of a value a template can concatenate. Fuel cannot do that: it counts
/// steps, not bytes, and one step can double a string.
///
/// A tag makes at most one copy for each identifier in it. A `set` or `for` tag stores its copies
/// in a variable, so their number multiplies with that of later tags.
fn check_growth(source: &str) -> Result<(), Error> {
    let mut growth_in_variables = 1usize;
    let mut max_identifiers_in_tag = 1;
    let mut identifiers_in_tag = 0usize;
    let mut tag_assigns = false;
    let mut at_block_start = false;
    for token in tokens(source) {
        match token {
            Token::Mul | Token::Pow => return Err(Error::Unbounded("*".into())),
            Token::Ident(word @ "recursive") => return Err(Error::Unbounded(word.into())),
            Token::Ident("set" | "for") if at_block_start => tag_assigns = true,
            Token::Ident("if" | "elif" | "else" | "endif" | "endfor") if at_block_start => {}
            Token::Ident(word) if at_block_start => return Err(Error::Unbounded(word.into())),
            Token::Ident(_) => identifiers_in_tag += 1,
            Token::BlockEnd | Token::VariableEnd => {
                max_identifiers_in_tag = max_identifiers_in_tag.max(identifiers_in_tag);
                if tag_assigns {
                    // One of the identifiers is the variable that is assigned.
                    let copies = identifiers_in_tag.saturating_sub(1).max(1);
                    growth_in_variables = growth_in_variables.saturating_mul(copies);
                }
                identifiers_in_tag = 0;
                tag_assigns = false;
            }
            _ => {}
        }
        at_block_start = matches!(token, Token::BlockStart);
    }
    if growth_in_variables.saturating_mul(max_identifiers_in_tag) > MAX_GROWTH {
        Err(Error::TooMuchWork)
    } else {
        Ok(())
    }
}

/// The `replace` filter, with a limit on the size of its result.
fn replace(text: String, from: String, to: String) -> Result<String, minijinja::Error> {
    bounded_join(text.split(&from), &to)
}

/// The `join` filter, with a limit on the size of its result.
fn join(items: Value, separator: Option<&str>) -> Result<String, minijinja::Error> {
    let items: Vec<Value> = require_defined(items)?
        .try_iter()?
        .map(require_defined)
        .collect::<Result<_, _>>()?;
    bounded_join(items.iter(), separator.unwrap_or_default())
}

/// Rejects an undefined value. Some filters would treat it as empty, even in strict mode.
fn require_defined(value: Value) -> Result<Value, minijinja::Error> {
    if value.is_undefined() {
        Err(ErrorKind::UndefinedError.into())
    } else {
        Ok(value)
    }
}

fn bounded_join(
    parts: impl Iterator<Item = impl ToString>,
    separator: &str,
) -> Result<String, minijinja::Error> {
    let mut joined = String::new();
    for (index, part) in parts.enumerate() {
        if index > 0 {
            joined.push_str(separator);
        }
        joined.push_str(&part.to_string());
        if joined.len() > MAX_BYTES {
            return Err(ErrorKind::WriteFailure.into());
        }
    }
    Ok(joined)
}

impl From<minijinja::Error> for Error {
    fn from(error: minijinja::Error) -> Self {
        match (error.kind(), error.detail()) {
            (ErrorKind::UndefinedError, _) => Self::Undefined,
            (ErrorKind::OutOfFuel, _) => Self::TooMuchWork,
            (ErrorKind::WriteFailure, _) => Self::TooLong,
            (kind, Some(detail)) => Self::Invalid(format!("{kind}: {detail}")),
            (kind, None) => Self::Invalid(kind.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str) -> Result<String, Error> {
        let labels = StringMap::from_iter([("zone", "us-east1-b")]);
        let pool = PoolName::new("gpu");
        let name = NodeName::new("n1");
        let context = TemplateContext {
            pool: Some(&pool),
            name: &name,
            labels: &labels,
            provider_id: None,
        };
        Template::parse(source)?.render(&context)
    }

    #[test]
    fn templates_can_use_the_nodes_pool_name_and_labels() {
        for (source, expected) in [
            (r#"{{ pool }}.{{ labels["zone"] }}"#, "gpu.us-east1-b"),
            ("{{ labels.zone | split('-') | last | upper }}", "B"),
            ("{{ labels.zone | replace('-', '_') }}", "us_east1_b"),
            ("{{ providerID | default(name) }}", "n1"),
            (
                "{% set z = labels.zone %}{% if z is startingwith 'us' %}{{ z[:2] }}{% endif %}",
                "us",
            ),
        ] {
            assert_eq!(render(source).as_deref(), Ok(expected), "{source}");
        }
    }

    #[test]
    fn a_template_that_reads_the_node_in_any_way_has_no_value_for_a_whole_pool() {
        let pool = PoolName::new("gpu");
        for source in [
            "x-{{ name[:5] }}",
            "{{ (labels.zone | default('none'))[:2] }}",
            "{% set name = name | upper %}x{{ name }}",
        ] {
            let template = Template::parse(source).unwrap();
            assert_eq!(template.render_for_pool(&pool), None, "{source}");
            assert_eq!(template.render_constant(), None, "{source}");
        }
        for source in ["{{ pool[:2] }}", "{% set name = pool %}{{ name[:2] }}"] {
            let template = Template::parse(source).unwrap();
            assert_eq!(
                template.render_for_pool(&pool).as_deref(),
                Some("gp"),
                "{source}"
            );
            assert_eq!(template.render_constant(), None, "{source}");
        }
    }

    #[test]
    fn an_undefined_value_is_an_error_and_never_an_empty_string() {
        assert_eq!(render("{{ labels.rack }}"), Err(Error::Undefined));
        for filter in "capitalize first int join last length lower replace('a','b') split \
            string title trim upper"
            .split_whitespace()
        {
            let source = format!("{{{{ labels.rack | {filter} }}}}");
            assert!(render(&source).is_err(), "{source}");
        }
        for source in [
            "{{ name ~ labels.rack }}",
            "{{ [name, labels.rack] | join('-') }}",
        ] {
            assert_eq!(render(source), Err(Error::Undefined), "{source}");
        }
        assert_eq!(render("{{ providerID }}"), Err(Error::Undefined));
        assert_eq!(
            Template::parse("{{ poll }}"),
            Err(Error::UnknownName("poll".into()))
        );
        assert!(
            Template::parse("{{ pool | lowr }}")
                .unwrap_err()
                .to_string()
                .contains("lowr")
        );
    }

    #[test]
    fn output_over_the_limit_is_an_error_and_is_not_truncated() {
        let repeat = |count: usize| {
            let value = "é".repeat(count);
            render(&format!("{{% set a = '{value}' %}}{{{{ a }}}}{{{{ a }}}}"))
        };
        assert_eq!(repeat(MAX_BYTES / 4), Ok("é".repeat(MAX_BYTES / 2)));
        assert_eq!(repeat(MAX_BYTES / 4 + 1), Err(Error::TooLong));
    }

    #[test]
    fn work_and_output_are_bounded() {
        let doubling = format!("{{% set a = name %}}{}", "{% set a = a ~ a %}".repeat(60));
        let loops = "{% for a in labels.zone %}".repeat(5) + &"{% endfor %}".repeat(5);
        let loops = loops.replace("labels.zone", "'0123456789'");
        let replacing = format!("{{{{ name{} }}}}", " | replace('', 'xxxxxxxx')".repeat(30));
        assert_eq!(render(&doubling), Err(Error::TooMuchWork));
        assert_eq!(render(&loops), Err(Error::TooMuchWork));
        assert_eq!(render(&replacing), Err(Error::TooLong));
        assert_eq!(
            render("{{ 'x' * 99999999 }}"),
            Err(Error::Unbounded("*".into()))
        );
    }
}
