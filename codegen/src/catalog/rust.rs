//! A call as Rust, through the op's typed function or builder. The generated ops must be in scope as `ops`.

use opkiln_core::DType as Row;
use opkiln_core::eval::Scalar;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, quote};

use super::Call;
use crate::dtype::DType;
use crate::emit::{self, names};
use crate::ir::Value;
use crate::model::Attribute;

/// The Rust type of a dtype's elements, where the runtime is `rt`.
pub fn element(dtype: Row) -> TokenStream {
    names::element(DType::of(dtype))
}

/// Any text as a Rust name in snake case.
pub fn snake(name: &str) -> Ident {
    names::snake(name)
}

/// Any text as Markdown that says just that.
pub fn markdown(text: &str) -> String {
    names::markdown(text)
}

impl Call {
    fn domain(&self) -> TokenStream {
        let domain = emit::domain_module(&self.op.operator.domain).into_iter();
        quote!(ops #(::#domain)*)
    }

    /// The path of the op's function and of its module.
    fn module(&self) -> TokenStream {
        let (domain, module) = (self.domain(), emit::module_name(self.op.name()));
        quote!(#domain::#module)
    }

    /// The op's `&[rt::model::Pipeline]`.
    pub fn pipelines(&self) -> TokenStream {
        let module = self.module();
        quote!(#module::PIPELINES)
    }

    /// The statement that makes the call.
    ///
    /// `inputs` has an argument for each port that is given. `outputs` has a pattern for each of
    /// [`outputs`](Self::outputs), or one for the `Vec` of a variadic port. `unwrap` follows the `Result`.
    pub fn statement(
        &self,
        inputs: &[Option<TokenStream>],
        outputs: &[TokenStream],
        unwrap: &TokenStream,
    ) -> TokenStream {
        let Parts { builder, function, turbofish, arguments } = self.parts(inputs);
        let ports = &self.op.operator.signature.outputs;
        let wanted = || ports.iter().zip(outputs).zip(&self.wanted).filter(|(_, wanted)| **wanted).map(|(own, _)| own);
        let patterns = tuple(wanted().map(|(_, pattern)| pattern.clone()));
        if wanted().all(|(port, _)| !port.optional) {
            let call = function.unwrap_or_else(|| quote!(#builder.run #turbofish(#(#arguments),*)));
            return quote!(let #patterns = #call #unwrap;);
        }
        let fields = tuple(wanted().map(|(port, _)| {
            let field = names::snake(&port.name);
            if port.optional { quote!(rt::model::given(all.#field) #unwrap) } else { quote!(all.#field) }
        }));
        quote!(let #patterns = { let all = #builder.run_all #turbofish(#(#arguments),*) #unwrap; #fields };)
    }

    /// The statement that makes the call into `target`.
    pub fn statement_into(
        &self,
        inputs: &[Option<TokenStream>],
        target: &TokenStream,
        unwrap: &TokenStream,
    ) -> TokenStream {
        let Parts { builder, turbofish, arguments, .. } = self.parts(inputs);
        quote!(#builder.run_into #turbofish(#(#arguments,)* #target) #unwrap;)
    }

    /// The call that writes the optional outputs over their inputs, and gives the others.
    pub fn in_place(&self, inputs: &[Option<TokenStream>]) -> TokenStream {
        let Parts { builder, turbofish, arguments, .. } = self.parts(inputs);
        quote!(#builder.run_in_place #turbofish(#(#arguments),*))
    }

    fn parts(&self, inputs: &[Option<TokenStream>]) -> Parts {
        let (op, signature, module) = (&self.op.operator, &self.op.operator.signature, self.module());
        let ports = || signature.inputs.iter().zip(inputs).filter_map(|(port, given)| Some((port, given.as_ref()?)));
        let set = signature.attributes.iter().zip(&self.attributes);
        let set = set.filter_map(|(own, value)| Some((own, literal(value.as_ref()?, own, &module))));
        let (required, optional): (Vec<_>, Vec<_>) = set.partition(|(own, _)| own.required);
        let required: Vec<_> = required.into_iter().map(|(_, value)| value).collect();

        let attributes = optional.into_iter().map(|(own, value)| (emit::setting(&own.name), value));
        let given =
            ports().filter(|(port, _)| port.optional).map(|(port, own)| (emit::setting(&port.name), own.clone()));
        let asked = signature.outputs.iter().zip(&self.wanted).filter(|(port, wanted)| port.optional && **wanted);
        let settings = attributes.chain(given).chain(asked.map(|(port, _)| (emit::wanted(port), TokenStream::new())));
        let settings: Vec<_> = settings.map(|(name, value)| quote!(.#name(#value))).collect();

        let has_tensor = signature.inputs.iter().any(|port| !port.optional && port.host.is_none());
        let gpu = (!has_tensor).then(|| quote!(gpu));
        let own = ports().filter(|(port, _)| !port.optional).map(|(_, own)| own.clone());
        let arguments: Vec<_> = gpu.into_iter().chain(own).collect();
        let vars = signature.type_vars.iter().zip(&self.given).enumerate();
        let params = vars.filter(|(var, _)| signature.is_parameter(*var)).map(|(_, (_, dtype))| names::element(*dtype));
        let params: Vec<_> = params.collect();
        let turbofish = if params.is_empty() { TokenStream::new() } else { quote!(::<#(#params),*>) };
        let (domain, name) = (self.domain(), names::type_name(&op.name));
        Parts {
            builder: quote!(#domain::#name::new(#(#required),*) #(#settings)*),
            function: settings.is_empty().then(|| quote!(#module #turbofish(#(#arguments,)* #(#required),*))),
            turbofish,
            arguments,
        }
    }
}

struct Parts {
    builder: TokenStream,
    /// The whole call, if it needs no builder.
    function: Option<TokenStream>,
    turbofish: TokenStream,
    arguments: Vec<TokenStream>,
}

fn tuple(items: impl Iterator<Item = TokenStream>) -> TokenStream {
    match &items.collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        items => quote!((#(#items),*)),
    }
}

fn literal(value: &Value, attribute: &Attribute, module: &TokenStream) -> TokenStream {
    match value {
        Value::Bool(value) => quote!(#value),
        Value::Int(position) if !attribute.choices.is_empty() => {
            literal(&attribute.choices[*position as usize], attribute, module)
        }
        Value::Int(value) => Literal::i64_unsuffixed(*value).into_token_stream(),
        Value::Float(value) if attribute.is_number && value.fract() == 0.0 && value.abs() < 9e18 => {
            Literal::i64_suffixed(*value as i64).into_token_stream()
        }
        Value::Float(value) => float(*value as f32),
        Value::Scalar(scalar) => element_literal(*scalar),
        Value::List(items) if attribute.is_text => {
            let bytes =
                items.iter().filter_map(|item| if let Value::Int(byte) = item { Some(*byte as u8) } else { None });
            Literal::string(&String::from_utf8_lossy(&bytes.collect::<Vec<_>>())).into_token_stream()
        }
        Value::List(items) => {
            let items = items.iter().map(|item| literal(item, attribute, module));
            quote!(&[#(#items),*])
        }
        text => {
            let (kind, variant) = (emit::enum_name(attribute), names::camel(&text.to_string()));
            quote!(#module::#kind::#variant)
        }
    }
}

fn float(value: f32) -> TokenStream {
    let bits = value.to_bits();
    if value.is_finite() { Literal::f32_suffixed(value).into_token_stream() } else { quote!(f32::from_bits(#bits)) }
}

fn element_literal(scalar: Scalar) -> TokenStream {
    let half = scalar.bits as u16;
    match (scalar.dtype, scalar.integer()) {
        (dtype, _) if dtype.is_packed() => {
            let (element, bits) = (element(dtype), scalar.bits);
            quote!(<#element as rt::Storable>::from_field(#bits))
        }
        (Row::F16, _) => quote!(rt::f16::from_bits(#half)),
        (Row::Bool, _) => (scalar.bits != 0).into_token_stream(),
        (_, Some(integer)) => format!("{integer}{}", scalar.dtype.rust()).parse().unwrap_or_default(),
        (_, None) => float(scalar.float() as f32),
    }
}
