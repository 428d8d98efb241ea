//! Calls of other vector functions, and of the methods of numbers.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use crate::body::{Body, bare};
use crate::refusal;

/// The methods that are a function of the library, each with that function's name if it has another.
const LIBRARY_METHODS: &str = "copysign is_nan is_finite is_infinite is_sign_negative is_sign_positive \
    floor ceil trunc round round_ties_even fract recip sqrt cbrt exp exp2 exp_m1:expm1 ln:log ln_1p:log1p log2 log10 \
    powf:pow sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh";

/// The step for a method that is built in.
fn built_in(method: &str) -> Option<TokenStream> {
    let operator = |name| Some(quote!(Binary(__tt::Operator::#name)));
    match method {
        "abs" => Some(quote!(Abs)),
        "to_bits" => Some(quote!(Reinterpret(__tt::Type::U32))),
        "from_bits" => Some(quote!(Reinterpret(__tt::Type::F32))),
        "cast_signed" => Some(quote!(Reinterpret(__tt::Type::I32))),
        "cast_unsigned" => Some(quote!(Reinterpret(__tt::Type::U32))),
        "leading_zeros" => Some(quote!(LeadingZeros)),
        "wrapping_neg" => Some(quote!(Negate)),
        "mul_add" => Some(quote!(ProductThenSum { subtracts: false })),
        "clamp" => Some(quote!(Clamp)),
        "min" => operator(quote!(Min)),
        "max" => operator(quote!(Max)),
        "wrapping_add" => operator(quote!(Add)),
        "wrapping_sub" => operator(quote!(Subtract)),
        "wrapping_mul" => operator(quote!(Multiply)),
        "wrapping_shl" => operator(quote!(ShiftLeft)),
        "wrapping_shr" => operator(quote!(ShiftRight)),
        _ => None,
    }
}

fn in_library(method: &Ident) -> Option<TokenStream> {
    let mut rows = LIBRARY_METHODS.split_whitespace().map(|row| row.split_once(':').unwrap_or((row, row)));
    let (_, function) = rows.find(|(name, _)| method == name)?;
    let function = Ident::new(function, method.span());
    Some(quote!(Call(<__tt::library::#function as __tt::Marked>::SOURCE)))
}

impl Body {
    pub(crate) fn method(&mut self, call: &syn::ExprMethodCall) -> syn::Result<()> {
        self.expr(&call.receiver)?;
        call.args.iter().try_for_each(|argument| self.expr(argument))?;
        self.method_step(&call.method)
    }

    fn method_step(&mut self, method: &Ident) -> syn::Result<()> {
        let Some(step) = built_in(&method.to_string()).or_else(|| in_library(method)) else {
            let help = "the book's page on vector functions lists the methods; write others as `#[vector]` functions";
            return Err(refusal(method, &format!("the method `{method}`"), help));
        };
        self.push(step);
        Ok(())
    }

    pub(crate) fn call(&mut self, call: &syn::ExprCall) -> syn::Result<()> {
        let Expr::Path(syn::ExprPath { qself: None, path, .. }) = bare(&call.func) else {
            return Err(refusal(&call.func, "this callee", "call a `#[vector]` function by its name"));
        };
        call.args.iter().try_for_each(|argument| self.expr(argument))?;
        if let [owner, method] = path.segments.iter().collect::<Vec<_>>()[..]
            && ["f32", "i32", "u32"].iter().any(|number| owner.ident == number)
        {
            return self.method_step(&method.ident);
        }
        // `#[vector]` gives a function a type of its own name. The inner import hides the outer one only if there is one.
        self.push(quote_spanned! {path.span()=> Call({
            #[allow(unused_imports)]
            use __tt::OrdinaryFunction as __TtCallee;
            {
                #[allow(unused_imports)]
                use #path as __TtCallee;
                <__TtCallee as __tt::Marked>::SOURCE
            }
        })});
        Ok(())
    }
}
