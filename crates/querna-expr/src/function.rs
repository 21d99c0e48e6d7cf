//! A scalar function: its entry in the registry, the binding of a call, and the bound result.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::TimeUnit;

use crate::args::Args;
use crate::coerce::{common_of, is_written_text};
use crate::functions::Form;
use crate::ranges::{IntegerRange, RealRule};
use crate::time::keeping_infinity;
use crate::types::is_written_date;
use crate::{Error, Expr, Op, Result, Type};

type Kernel = dyn Fn(&Args) -> Result<ArrayRef> + Send + Sync;

/// The rough cost of a row, in units of one vectorised operation.
pub(crate) mod cost {
    pub(crate) const VECTOR: u32 = 1;
    pub(crate) const SCALAR: u32 = 10;
    pub(crate) const TEXT: u32 = 100;
}

/// A scalar function or operator, bound to the types of its arguments.
///
/// Within an [`Expr`], the name, any lambda, the arguments and the result's type settle what is computed.
#[derive(Clone)]
pub struct Function {
    name: Arc<str>,
    kernel: Arc<Kernel>,
    lambda: Option<Arc<Form>>,
    traits: Traits,
}

#[derive(Clone, Copy)]
struct Traits {
    strict: bool,
    fallible: bool,
    volatile: bool,
    widens: bool,
    total: bool,
    only_overflows: bool,
    keeps_zeros_equal: bool,
    arithmetic: Option<Arithmetic>,
    device_form: Option<DeviceForm>,
    cost: u32,
    range: Option<RangeRule>,
    real_range: Option<RealRule>,
}

impl Traits {
    const DEFAULT: Self = Self {
        strict: true,
        fallible: false,
        volatile: false,
        widens: false,
        total: false,
        only_overflows: false,
        keeps_zeros_equal: false,
        arithmetic: None,
        device_form: None,
        cost: cost::TEXT,
        range: None,
        real_range: None,
    };
}

/// Bounds on the stored integers that a call gives, from those of its arguments. It need not heed the result's type.
pub(crate) type RangeRule = fn(&Expr, &[Option<IntegerRange>]) -> Option<IntegerRange>;

/// The four operations on two numbers, which devices have and whose algebra rewrites may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// `a + b`
    Add,
    /// `a - b`
    Subtract,
    /// `a * b`
    Multiply,
    /// `a / b`, in floats.
    Divide,
}

/// The other functions that devices have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceForm {
    /// `text LIKE pattern`, with an escape character if there is a third argument.
    Like,
    /// `substring(text, start[, length])`
    Substring,
    /// The year of a date.
    Year,
    /// Its quarter.
    Quarter,
    /// Its month.
    Month,
    /// Its day of the month.
    Day,
    /// The first argument times itself.
    Square,
}

impl Function {
    /// The function's main name, or the operator as SQL spells it, such as `+`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether any NULL argument makes the result NULL.
    pub fn is_strict(&self) -> bool {
        self.traits.strict
    }

    /// Whether it gives a value whenever all its arguments have one.
    pub fn is_total(&self) -> bool {
        self.traits.total
    }

    /// Whether it fails only where the result does not fit its type.
    pub fn only_overflows(&self) -> bool {
        self.traits.only_overflows
    }

    /// Whether its results for `0.0` and `-0.0` compare equal.
    pub fn keeps_zeros_equal(&self) -> bool {
        self.traits.keeps_zeros_equal
    }

    /// The operation that it is on two numbers, if it is one of the four.
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        self.traits.arithmetic
    }

    /// What it computes, if a device can for some types of argument.
    pub fn device_form(&self) -> Option<DeviceForm> {
        self.traits.device_form
    }

    /// Bounds on its result as a real number, where its arguments are numbers and it is monotonic piece by piece.
    pub fn real_rule(&self) -> Option<RealRule> {
        self.traits.real_range
    }

    pub(crate) fn range_rule(&self) -> Option<RangeRule> {
        self.traits.range
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.traits.fallible
    }

    pub(crate) fn is_volatile(&self) -> bool {
        self.traits.volatile
    }

    pub(crate) fn widens(&self) -> bool {
        self.traits.widens
    }

    pub(crate) fn cost(&self) -> u32 {
        self.traits.cost
    }

    pub(crate) fn lambda(&self) -> Option<&Form> {
        self.lambda.as_deref()
    }

    pub(crate) fn run(&self, args: &Args) -> Result<ArrayRef> {
        (self.kernel)(args)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.lambda == other.lambda
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A function's entry in the registry.
pub(crate) struct Definition<Bound = Expr> {
    /// The main name and then any others, separated by spaces.
    pub names: &'static str,
    /// The parameters as the manual shows them.
    pub parameters: &'static str,
    pub help: &'static str,
    pub bind: fn(Call) -> Result<Bound>,
    /// Whether `WITHIN GROUP (ORDER BY x)` may give the first argument.
    pub is_ordered_set: bool,
}

impl<Bound> Definition<Bound> {
    pub const fn ordered_set(self) -> Self {
        Self { is_ordered_set: true, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<Bound> {
        self.names.split(' ')
    }

    /// By bytes, since splitting text is slower.
    pub fn is_named(&self, name: &str) -> bool {
        self.names.as_bytes().split(|&byte| byte == b' ').any(|own| own.eq_ignore_ascii_case(name.as_bytes()))
    }

    /// The function's row in the manual.
    pub fn table_row(&self) -> String {
        let (name, others) = self.names.split_once(' ').unwrap_or((self.names, ""));
        let usage = match self.parameters.split_once(", ") {
            _ if name.starts_with(char::is_alphabetic) => format!("{name}({})", self.parameters),
            Some((left, right)) => format!("{left} {name} {right}"),
            None => format!("{name}{}", self.parameters),
        };
        let others: Vec<_> = others.split_whitespace().map(|other| format!("`{other}`")).collect();
        format!("| `{}` | {} | {} |\n", usage.replace('|', "\\|"), self.help, others.join(", "))
    }

    pub fn call(&self, args: Vec<Expr>) -> Result<Bound> {
        let bind = |args| (self.bind)(Call::new(self.names().next().unwrap_or_default(), self.parameters, args));
        let stand_in = |arg: &Expr| arg.data_type.rules()?.stand_in();
        if args.iter().all(|arg| stand_in(arg).is_none()) {
            return bind(args);
        }
        bind(args.clone()).or_else(|error| {
            let replaced = args.into_iter().map(|arg| stand_in(&arg).map_or(Ok(arg.clone()), |to| arg.coerce(&to)));
            replaced.collect::<Result<_>>().and_then(bind).map_err(|_| error)
        })
    }
}

pub(crate) const fn define<T>(
    names: &'static str,
    parameters: &'static str,
    help: &'static str,
    bind: fn(Call) -> Result<T>,
) -> Definition<T> {
    Definition { names, parameters, help, bind, is_ordered_set: false }
}

/// A call being bound. It starts out strict, infallible and as dear as a function of text.
pub(crate) struct Call {
    pub name: &'static str,
    parameters: &'static str,
    pub args: Vec<Expr>,
    lambda: Option<Arc<Form>>,
    traits: Traits,
}

impl Call {
    pub fn new(name: &'static str, parameters: &'static str, args: Vec<Expr>) -> Self {
        Self { name, parameters, args, lambda: None, traits: Traits::DEFAULT }
    }

    /// The error for arguments that the function does not take.
    pub fn mismatch(&self) -> Error {
        let types: Vec<_> = self.args.iter().map(|arg| arg.data_type.to_string()).collect();
        let Self { name, parameters, .. } = self;
        Error::Type(if name.starts_with(char::is_alphabetic) {
            format!("{name}({parameters}) cannot take ({})", types.join(", "))
        } else {
            format!("the operator {name} cannot take {}", types.join(" and "))
        })
    }

    /// Requires a number of arguments.
    pub fn arity(self, allowed: impl std::ops::RangeBounds<usize>) -> Result<Self> {
        if allowed.contains(&self.args.len()) { Ok(self) } else { Err(self.mismatch()) }
    }

    /// The arguments, of which there must be `N`.
    pub fn into_args<const N: usize>(self) -> Result<[Expr; N]> {
        let mismatch = self.mismatch();
        self.args.try_into().map_err(|_| mismatch)
    }

    /// Converts the arguments to these types.
    pub fn takes(self, types: &[Type]) -> Result<Self> {
        self.takes_up_to(types.len(), types)
    }

    /// Converts the arguments to these types, of which the first `required` must be given.
    pub fn takes_up_to(self, required: usize, types: &[Type]) -> Result<Self> {
        let call = self.arity(required..=types.len())?;
        types[..call.args.len()].iter().enumerate().try_fold(call, |call, (position, to)| call.expect(position, to))
    }

    /// Converts one argument, if that needs no explicit cast.
    pub fn expect(mut self, position: usize, to: &Type) -> Result<Self> {
        use TimeUnit::{Microsecond, Nanosecond};
        if let (Type::Timestamp(Nanosecond, zone), Type::Timestamp(Microsecond, _)) = (self.type_of(position), to) {
            // A cast would round, perhaps into the next day.
            let cut = Self::new("whole_microseconds", "x", vec![self.args.remove(position)]).costs(cost::SCALAR);
            let kernel = |args: &Args| keeping_infinity(args, 0, |args| args.map(|nanos: i64| nanos.div_euclid(1000)));
            self.args.insert(position, cut.returns(Type::Timestamp(Microsecond, zone), kernel)?);
        }
        if (self.type_of(position), to) == (Type::Time(Nanosecond), &Type::TIME) {
            let cut = Self::new("whole_microseconds", "x", vec![self.args.remove(position)]).costs(cost::SCALAR);
            self.args.insert(position, cut.returns(Type::TIME, |args| args.map(|nanos: i64| nanos / 1000))?);
        }
        let arg = &self.args[position];
        let allowed = is_written_text(arg)
            || match (&arg.data_type, to) {
                (Type::Boolean, to) => *to == Type::Boolean,
                (from, to) if from.is_integer() && to.is_integer() => true,
                (Type::Timestamp(..), Type::Timestamp(..)) => true,
                (_, Type::CalendarTime(_)) if is_written_date(arg) => true,
                (from, to) => from.common(to).as_ref() == Some(to),
            };
        if allowed { self.convert(position, to) } else { Err(self.mismatch()) }
    }

    /// Casts one argument.
    pub fn convert(mut self, position: usize, to: &Type) -> Result<Self> {
        let arg = self.args.remove(position);
        self.args.insert(position, arg.coerce(to)?);
        Ok(self)
    }

    /// Casts every argument.
    pub fn convert_all(mut self, to: &Type) -> Result<Self> {
        self.args = self.args.into_iter().map(|arg| arg.coerce(to)).collect::<Result<_>>()?;
        Ok(self)
    }

    /// The type that all arguments meet in.
    pub fn common_type(&self) -> Result<Type> {
        common_of(self.args.iter(), self.name)
    }

    pub fn type_of(&self, position: usize) -> Type {
        self.args.get(position).map_or(Type::Null, |arg| arg.data_type.clone())
    }

    /// An argument that must be the same text in every row.
    pub fn constant_text(&self, position: usize, what: &str) -> Result<String> {
        let value = self.args.get(position).and_then(Expr::constant);
        let text = value.as_ref().and_then(|value| value.as_str()).map(str::to_owned);
        text.ok_or_else(|| Error::Type(format!("the {what} of {} must be constant text", self.name)))
    }

    /// An argument that is a constant list of text, if it is one.
    pub fn constant_texts(&self, position: usize) -> Result<Option<Vec<String>>> {
        let list = self.args.get(position).filter(|arg| arg.data_type == Type::list(&Type::Text));
        let Some(list) = list.and_then(Expr::constant) else { return Ok(None) };
        let items = crate::Lists::of(list.array())?.items;
        Ok(items.as_string_view().iter().map(|item| item.map(str::to_owned)).collect())
    }

    pub fn can_fail(mut self, fallible: bool) -> Self {
        self.traits.fallible = fallible;
        self
    }

    pub fn fallible(self) -> Self {
        self.can_fail(true)
    }

    /// The kernel sees rows with NULL arguments too.
    pub fn sees_nulls(mut self) -> Self {
        self.traits.strict = false;
        self
    }

    pub fn volatile(mut self) -> Self {
        self.traits.volatile = true;
        self
    }

    /// The result may be far larger than the arguments.
    pub fn widens(mut self) -> Self {
        self.traits.widens = true;
        self
    }

    /// The result is never NULL where the arguments are not.
    pub fn total(mut self) -> Self {
        self.traits.total = true;
        self
    }

    /// The result is that of exact arithmetic, or the nearest float: it exists for all arguments, fails only by
    /// overflowing, and is equal for equal arguments.
    pub fn algebraic(mut self) -> Self {
        (self.traits.only_overflows, self.traits.keeps_zeros_equal) = (true, true);
        self.total()
    }

    pub fn arithmetic(mut self, operation: Arithmetic) -> Self {
        self.traits.arithmetic = Some(operation);
        self
    }

    pub fn on_device_as(mut self, form: DeviceForm) -> Self {
        self.traits.device_form = Some(form);
        self
    }

    pub fn bounded_by(mut self, rule: RangeRule) -> Self {
        self.traits.range = Some(rule);
        self
    }

    pub fn bounded_as_real(mut self, rule: RealRule) -> Self {
        self.traits.real_range = Some(rule);
        self
    }

    pub fn with_lambda(mut self, form: Form) -> Self {
        self.lambda = Some(form.into());
        self
    }

    pub fn costs(mut self, cost: u32) -> Self {
        self.traits.cost = cost;
        self
    }

    /// Ends the binding with the result's type and the kernel that computes it.
    pub fn returns(
        self,
        data_type: Type,
        kernel: impl Fn(&Args) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let function =
            Function { name: self.name.into(), kernel: Arc::new(kernel), lambda: self.lambda, traits: self.traits };
        Ok(Expr { op: Op::Call(function), args: self.args, data_type })
    }
}

impl Expr {
    /// This call, marked as one that may give another result each time.
    pub fn into_volatile(mut self) -> Self {
        if let Op::Call(function) = &mut self.op {
            function.traits.volatile = true;
        }
        self
    }

    /// A call of a function from outside the registry, on arguments that already have the types it takes.
    ///
    /// `body` gets one array for each argument, NULLs included, and the number of rows. It must give the same result
    /// for the same arguments. Calls with the same name and arguments count as equal.
    pub fn custom(
        name: &str,
        args: Vec<Expr>,
        data_type: impl Into<Type>,
        body: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let name: Arc<str> = name.into();
        let (label, data_type) = (name.clone(), data_type.into());
        let kernel = move |args: &Args| {
            let arrays: Vec<_> = (0..args.len()).map(|position| args.expanded(position)).collect::<Result<_>>()?;
            let result = crate::Column::import(&body(&arrays, args.rows)?)?.to_array()?;
            if result.len() == args.rows && *result.data_type() == args.data_type.physical() {
                return Ok(result);
            }
            let (found, expected) = (Type::from(result.data_type()), args.data_type);
            Err(Error::Value(format!("{label} gave {} rows of {found}, not {} of {expected}", result.len(), args.rows)))
        };
        let traits = Traits { strict: false, fallible: true, ..Traits::DEFAULT };
        Self { op: Op::Call(Function { name, kernel: Arc::new(kernel), lambda: None, traits }), args, data_type }
    }
}
