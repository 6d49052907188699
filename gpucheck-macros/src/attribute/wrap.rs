//! Decides whether a call is worth a look, and wraps it.
//!
//! ```text
//! call;           match Call(reader, call).dropped(site, __exit) { Go(value) => value, Return(error) => return error };
//! call?           Call(reader, call).tried(site, __exit).fitted()?
//! anything else   Call(reader, call).seen(site)
//! ```
//!
//! The call keeps its place and its value keeps its type. It is never put in a block or a match arm,
//! either of which would drop its temporaries early.

use super::body::Body;
use super::options::OnError;
use super::position::{Fate, Position};
use crate::clues::{self, Ahead, Clues};
use crate::names::{self, Effect, LIBRARIES, Naming, Nominee, Rarity};
use crate::site::Site;
use crate::syntax::{self, generated_at};
use crate::text;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, Ident};

impl Body<'_> {
    pub(super) fn call(&mut self, expr: &mut Expr, position: Position) {
        if position.fate == Fate::Checked {
            return self.inside(expr, position);
        }
        if let Expr::MethodCall(outer) = expr
            && syntax::is_result_call(outer)
        {
            // `.result()` only restates a status, so the call that gave it has this position.
            let inner = syntax::core_of(&mut outer.receiver);
            if matches!(inner, Expr::If(_) | Expr::Match(_) | Expr::Loop(_) | Expr::Block(_) | Expr::Unsafe(_)) {
                return self.expression(&mut outer.receiver, position.in_branch());
            }
            let name = names::name_of(inner);
            match self.nominate_by_name(inner, &name).map(|nominee| nominee.naming) {
                Some(Naming::Cuda) if position.fate == Fate::Tried => return self.tried_result(expr),
                Some(Naming::Cuda | Naming::Launcher) => return self.operand(&mut outer.receiver, position),
                _ => return self.check(expr, &Nominee::unknown(&name), position),
            }
        }
        match self.nominate(expr, position) {
            Some(nominee) => self.check(expr, &nominee, position),
            None => self.inside(expr, position),
        }
    }

    /// Turns `unsafe { call }.result()?` into `unsafe { check(call.result()) }?`: the check stays
    /// beside the call, and can still change the error that `?` gets.
    fn tried_result(&mut self, expr: &mut Expr) {
        let Expr::MethodCall(outer) = std::mem::replace(expr, Expr::PLACEHOLDER) else { return };
        *expr = *outer.receiver;
        self.expression(expr, Position { result_call: Some(outer.method.span()), ..Position::TRIED });
    }

    fn nominate_by_name(&self, call: &Expr, name: &str) -> Option<Nominee> {
        let listed = names::lookup(call, name);
        let Expr::Call(syn::ExprCall { func, .. }) = call else { return listed };
        let Expr::Path(callee) = &**func else { return listed };
        let is_cuda =
            names::cuda::has_no_status(name) || listed.as_ref().is_some_and(|nominee| nominee.naming == Naming::Cuda);
        if self
            .options
            .launchers
            .iter()
            .any(|pattern| pattern.matches(&callee.path) && !(is_cuda && pattern.is_whole_module()))
        {
            return Some(Nominee { words: Nominee::unknown(name).words, ..Nominee::launcher() });
        }
        listed
    }

    fn nominate(&self, call: &Expr, position: Position) -> Option<Nominee> {
        let name = names::name_of(call);
        let is_worth_it = |nominee: &Nominee| match nominee.naming {
            Naming::Cudarc(Rarity::Everywhere) => position.as_result,
            // cudarc's is `unsafe`, and arenas have the name too.
            Naming::Cudarc(_) if name == "alloc" => self.is_unsafe,
            _ => true,
        };
        self.nominate_by_name(call, &name).filter(is_worth_it).or_else(|| {
            // A table of function pointers may well have a field called `memcpy`.
            let is_pointer = matches!(call, Expr::Call(call) if !matches!(*call.func, Expr::Path(_)));
            let is_standard = || !is_pointer && names::standard::is_standard(&name);
            let may_be_lost = position.fate.is_ignored()
                || (position.as_result && position.fate != Fate::Handled && matches!(call, Expr::Call(_)));
            (self.is_unsafe && may_be_lost && !is_standard() && !names::cuda::has_no_status(&name))
                .then(|| Nominee::unknown(&name))
        })
    }

    fn check(&mut self, call: &mut Expr, nominee: &Nominee, position: Position) {
        self.changes += 1;
        let (attributes, callee) = (syntax::take_attributes(call), syntax::callee_span(syntax::call_in(call)));
        let mut site = Site::new(text::of(call), callee, nominee, self.options.no_sync);
        site.words.extend(position.fate.word());
        site.words.extend((self.on_error == OnError::Report).then_some("report"));
        // A method that is checked here is no adaptor, so a failure in its receiver goes no further.
        self.inside(call, Position::HANDLED);

        let span = generated_at(callee);
        let support = Ident::new(super::body::SUPPORT, span).into_token_stream();
        let is_certain = matches!(nominee.naming, Naming::Cuda | Naming::Launcher);
        let clues = Clues {
            support: &support,
            nominee,
            no_sync: self.options.no_sync,
            is_certain,
            builders: &self.frame.builders,
            span: callee,
        };
        let ahead = clues.plant(call, &mut site.words);
        let reader = reader(&clues, call, position, ahead);
        let site = site.tokens(&support, &quote_spanned!(span=> __SCOPE));
        let suffix = position.result_call.map(|span| quote_spanned!(span=> .result()));
        let wrapped = if reader.is_none() && !matches!(position.fate, Fate::Dropped | Fate::Tried | Fate::TriedInBranch)
        {
            quote_spanned!(span=> #support::seen(#call, #site))
        } else {
            let reader = reader.unwrap_or_else(|| quote_spanned!(span=> #support::Opaque));
            let call = quote_spanned!(span=> #support::Call(#reader, #call #suffix));
            self.conclude(nominee, position.fate, callee, &call, &site)
        };
        *call = Expr::Verbatim(quote_spanned!(span=> #(#attributes)* #wrapped));
    }

    fn conclude(
        &mut self,
        nominee: &Nominee,
        fate: Fate,
        callee: Span,
        call: &TokenStream,
        site: &TokenStream,
    ) -> TokenStream {
        // `#[track_caller]` sees `callee` as the call's line, and `span` as the attribute's.
        let span = generated_at(callee);
        let support = Ident::new(super::body::SUPPORT, span);
        let no_return = quote_spanned!(span=> #support::NO_RETURN);
        // A launcher that returns nothing drops its failure wherever it stands.
        let is_launcher = nominee.naming == Naming::Launcher;
        if fate == Fate::Tried && !is_launcher {
            let exit = self.frame.exit(&[], span).map_or(no_return, ToTokens::into_token_stream);
            let fitted = quote_spanned!(callee=> fitted());
            return quote_spanned!(span=> #call.tried(#site, #exit).#fitted);
        }
        if !matches!(fate, Fate::Dropped | Fate::TriedInBranch) && !is_launcher {
            return quote_spanned!(span=> #call.seen(#site));
        }
        let libraries = match nominee.naming {
            Naming::Unknown => &LIBRARIES[..],
            Naming::Launcher => &["driver", "runtime"],
            Naming::Cuda | Naming::Cudarc(_) => &nominee.libraries,
        };
        let may_return = self.on_error == OnError::Return || fate == Fate::TriedInBranch;
        let exit = may_return.then(|| self.frame.exit(libraries, span)).flatten();
        let Some(exit) = exit else {
            let decision = quote_spanned!(callee=> dropped(#site, #no_return));
            let decided = quote_spanned!(span=> #call.#decision);
            return quote_spanned!(callee=> (#decided).value());
        };
        let always_stops = nominee.always_stops && self.options.allow.is_empty();
        let method = Ident::new(if always_stops { "stops" } else { "dropped" }, callee);
        let decision = quote_spanned!(callee=> #method(#site, #exit));
        let returns = quote_spanned!(span=> #support::Return(__error) => return __error);
        if nominee.naming == Naming::Cuda {
            return quote_spanned!(span=> (match #call.#decision { #support::Go(__value) => __value, #returns }));
        }
        // It may be an unused `Result`, and that warning belongs at the user's span.
        let decided =
            quote_spanned!(span=> match #call.#decision { #support::Go(__value) => #support::go(__value), #returns });
        quote_spanned!(callee=> (#decided).value())
    }
}

/// The boldest reader that cannot disturb inference here. `None` is a bare `Opaque`.
fn reader(clues: &Clues<'_>, call: &Expr, position: Position, mut ahead: Ahead) -> Option<TokenStream> {
    let (support, nominee, span) = (clues.support, clues.nominee, generated_at(clues.span));
    // `alloc` is nominated only where it can be cudarc's, and gives a type that `Opaque` cannot list.
    let is_distinctive = nominee.naming == Naming::Cudarc(Rarity::Distinctive) || nominee.words.contains(&"elements");
    let base = match (nominee.naming, call, &ahead) {
        (Naming::Launcher, _, Ahead::Note(note)) => {
            return Some(quote_spanned!(span=> #support::Launcher::listen(#note)));
        }
        (Naming::Cuda, ..) => Some(quote_spanned!(span=> #support::Named)),
        _ if position.as_result => Some(quote_spanned!(span=> #support::Typed)),
        (_, _, Ahead::Receiver(look)) => {
            let look = look.clone();
            ahead = Ahead::Nothing;
            Some(look)
        }
        (_, Expr::MethodCall(call), _) if is_distinctive && syntax::has_simple_receiver(call) => {
            Some(clues::look_at(support, span, &call.receiver, &quote_spanned!(span=> reader())))
        }
        _ => is_distinctive.then(|| quote_spanned!(span=> #support::Typed)),
    };
    if nominee.effect == Effect::None && matches!(ahead, Ahead::Nothing) {
        return base;
    }
    let base = base.unwrap_or_else(|| quote_spanned!(span=> #support::Opaque));
    let ahead = match ahead {
        Ahead::Nothing => quote_spanned!(span=> ()),
        Ahead::Note(note) | Ahead::Receiver(note) => note,
    };
    Some(match nominee.effect {
        Effect::None => quote_spanned!(span=> (#ahead, #base).1),
        _ => quote_spanned!(span=> #support::Watched(#base, #ahead)),
    })
}
