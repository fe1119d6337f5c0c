//! The reduction rules: one function for each, with the rule in its doc comment.
//!
//! `ρ; e ⟶ ρ′; e′` rewrites the redex of the host or of one thread, whose variables are `ρ`; `ρ` is left out
//! where it plays no part. `σ` is the stores, `Q` the streams and `H` the record of accesses.
//! A rule that fails leaves its redex in place, so the last state shows what failed.

mod arrays;
mod barriers;
mod control;
mod launch;
mod masked;
mod memory;
mod party;
mod queue;
mod race;
mod streams;
mod strong;
mod transfers;
mod values;

use std::sync::Arc;

use heddle_calculus::term::{Form, Term};
use heddle_calculus::{Code, Diagnostic, Program, Rmw, RuleText, Span, StreamOp, Value};

pub(crate) use barriers::{release_block, release_warp};
pub(crate) use masked::masked;
pub(crate) use party::Party;
pub(crate) use queue::{advance_queue, finish, start};
pub(crate) use race::name_of_cell;
pub(crate) use strong::{VAIN_POLL, promise, request, void};

use crate::grid::{Launch, Scratch};
use crate::order::{Commons, HostOrder, Sharing, Sizes};
use crate::store::{Stores, out_of_memory};
use crate::streams::Streams;
use crate::thread::{Focus, Layer, Thread};
use crate::{Actor, Limits, Observer, Rule, ThreadId, Transcript, Transfers, Variant};

/// The text of every reduction rule, in the order of [`Rule::ALL`].
pub fn reduction_rules() -> Vec<RuleText> {
    let sources = [
        include_str!("values.rs"),
        include_str!("control.rs"),
        include_str!("arrays.rs"),
        include_str!("memory.rs"),
        include_str!("strong.rs"),
        include_str!("transfers.rs"),
        include_str!("launch.rs"),
        include_str!("streams.rs"),
        include_str!("barriers.rs"),
        include_str!("masked.rs"),
        include_str!("queue.rs"),
    ];
    sources.into_iter().flat_map(RuleText::in_source).collect()
}

pub(crate) type Reduced = Result<(), Diagnostic>;
/// The rule that was tried, where, and whether its premises held.
pub(crate) type Applied = (Rule, Span, Reduced);

pub(crate) struct HostSide<'a, 'p> {
    /// With all its versions.
    pub program: &'p Program,
    pub streams: &'a mut Arc<Streams<'p>>,
    pub transfers: &'a mut Transfers,
    pub sharing: Sharing,
    pub commons: &'a mut Commons,
    pub order: &'a mut HostOrder,
    pub back: Option<u32>,
    pub orders_fences: bool,
}

pub(crate) struct DeviceSide<'a, 'p> {
    pub party: Party<'a, 'p>,
    pub launch: &'a Launch<'p>,
    pub local: &'a mut Vec<Scratch>,
}

pub(crate) enum Side<'a, 'p> {
    Host(HostSide<'a, 'p>),
    Device(DeviceSide<'a, 'p>),
}

/// The part of a state that a step of the host or of one thread can see.
pub(crate) struct Machine<'a, 'p> {
    pub limits: &'a Limits,
    pub variant: &'p dyn Variant,
    pub thread: &'a mut Thread<'p>,
    pub stores: &'a mut Stores,
    pub side: Side<'a, 'p>,
    pub launch: usize,
    pub transcript: &'a mut Transcript,
    pub observer: &'a mut dyn Observer,
}

/// The one rule that can apply to a thread, unless it has ended.
#[inline(always)]
pub(crate) fn next_rule(thread: &Thread<'_>) -> Option<Rule> {
    let Focus::Redex(term) = thread.focus else {
        return thread.context.last().map(|layer| match layer {
            Layer::Loop { .. } => Rule::ForNext,
            Layer::Comprehension { .. } => Rule::Collect,
            Layer::Fold { .. } => Rule::FoldNext,
            _ => Rule::Leave,
        });
    };
    Some(match &term.form {
        Form::Prim(_) => Rule::Prim,
        Form::Id(_) => Rule::Id,
        Form::Tuple => Rule::Tuple,
        Form::Struct { .. } => Rule::Struct,
        Form::Field(_) => Rule::Field,
        Form::Dim => Rule::Dim,
        Form::Lambda(_) => Rule::Lambda,
        Form::Assert => Rule::Assert,
        Form::Print(_) => Rule::Print,
        Form::Let { .. } => Rule::Let,
        Form::Assign { .. } => Rule::Assign,
        Form::If(_) => Rule::If,
        Form::Logic { .. } => Rule::Logic,
        Form::While(_) => Rule::While,
        Form::For { .. } => Rule::For,
        Form::Break => Rule::Break,
        Form::Continue => Rule::Continue,
        Form::Call => Rule::Call,
        Form::Return => Rule::Return,
        Form::Array(_) => Rule::Array,
        Form::Index if matches!(thread.operands(term)[0], Value::Buffer(_)) => Rule::Load,
        Form::Index => Rule::Index,
        Form::Builtin(builtin) => {
            if builtin.folds() {
                Rule::Fold
            } else {
                Rule::Builtin
            }
        }
        Form::Comprehension(_) => Rule::Comprehension,
        Form::OnDevice(_) => Rule::OnDevice,
        Form::Store(_) => Rule::Store,
        Form::Rmw(Rmw::AtomicLoad, ..) => Rule::StrongLoad,
        Form::Rmw(Rmw::AtomicStore, ..) => Rule::StrongStore,
        Form::Rmw(..) => Rule::Rmw,
        Form::Fence(_) => Rule::Fence,
        Form::Scratch(_) => Rule::Scratch,
        Form::Alloc { .. } => Rule::Alloc,
        Form::Upload(_) => Rule::Upload,
        Form::Download => Rule::Download,
        Form::Copy => Rule::Copy,
        Form::CopyAsync => Rule::CopyAsync,
        Form::Launch(_) => Rule::Launch,
        Form::Stream(StreamOp::Devices) => Rule::Devices,
        Form::Stream(StreamOp::New) => Rule::Stream,
        Form::Stream(StreamOp::Record) => Rule::Record,
        Form::Stream(StreamOp::After) => Rule::After,
        Form::Stream(StreamOp::Wait) => Rule::Wait,
        Form::On(_) => Rule::On,
        Form::View => Rule::View,
        Form::Sync(heddle_calculus::term::Scope::Block) => Rule::Sync,
        Form::Sync(_) => Rule::SyncWarp,
        Form::Exchange(_, lanes) if lanes.is_masked => Rule::Masked,
        Form::Exchange(..) => Rule::Exchange,
        Form::Value(_) | Form::Var(_) | Form::Const(_) | Form::Seq => {
            unreachable!("a value, a variable or a block is never a redex")
        }
        Form::Number(_) | Form::Frame(_) | Form::Resume { .. } => unreachable!("a program has no such form"),
    })
}

impl<'a, 'p> Machine<'a, 'p> {
    pub fn step(&mut self) -> Applied {
        let (rule, term) = (next_rule(self.thread).expect("an enabled thread has not ended"), self.thread.current());
        let span = if rule == Rule::Leave { term.span.last_byte() } else { term.span };
        let result = match rule {
            Rule::Prim => values::prim(self, term),
            Rule::Id => values::id(self, term),
            Rule::Tuple => values::tuple(self, term),
            Rule::Struct => values::structure(self, term),
            Rule::Field => values::field(self, term),
            Rule::Dim => values::dim(self, term),
            Rule::Lambda => values::lambda(self, term),
            Rule::Assert => values::assert(self, term),
            Rule::Print => values::print(self, term),
            Rule::Let => control::bind(self, term),
            Rule::Assign => control::assign(self, term),
            Rule::If => control::branch(self, term),
            Rule::Logic => control::logic(self, term),
            Rule::While => control::while_loop(self, term),
            Rule::For => control::for_loop(self, term),
            Rule::ForNext => control::for_next(self, term),
            Rule::Break => control::exit(self),
            Rule::Continue => control::skip(self),
            Rule::Call => control::call(self, term),
            Rule::Return => control::early_return(self),
            Rule::Leave => control::leave(self),
            Rule::Array => arrays::array(self, term),
            Rule::Index => arrays::index(self, term),
            Rule::Builtin => arrays::builtin(self, term),
            Rule::Fold => arrays::fold(self, term),
            Rule::FoldNext => arrays::fold_next(self, term),
            Rule::Comprehension => arrays::comprehension(self, term),
            Rule::Collect => arrays::collect(self, term),
            Rule::OnDevice => arrays::on_device(self, term),
            Rule::Load => memory::load(self, term),
            Rule::Store => memory::store(self, term),
            Rule::Scratch => memory::scratch(self, term),
            Rule::StrongLoad => strong::strong_load(self, term),
            Rule::StrongStore => strong::strong_store(self, term),
            Rule::Rmw => strong::rmw(self, term),
            Rule::Fence => strong::fence(self, term),
            Rule::Alloc => transfers::alloc(self, term),
            Rule::Upload => transfers::upload(self, term),
            Rule::Download => transfers::download(self, term),
            Rule::Copy => transfers::copy(self, term),
            Rule::CopyAsync => transfers::copy_async(self, term),
            Rule::Launch => launch::launch(self, term),
            Rule::Devices => streams::devices(self, term),
            Rule::Stream => streams::stream(self, term),
            Rule::On => streams::on(self, term),
            Rule::View => streams::view(self, term),
            Rule::Record => streams::record(self, term),
            Rule::After => streams::after(self, term),
            Rule::Wait => streams::wait(self, term),
            // Barriers and exchanges move several threads at once, so only the host gets here.
            _ => self.device("use a barrier or an exchange").map(drop),
        };
        (rule, span, result)
    }

    fn actor(&self) -> Actor {
        if let Side::Device(device) = &self.side { Actor::Thread(device.party.id) } else { Actor::Host }
    }

    #[inline]
    fn party(&mut self) -> Party<'_, 'p> {
        match &mut self.side {
            Side::Device(device) => device.party.reborrow(),
            Side::Host(host) => Party {
                id: ThreadId::HOST,
                launch: None,
                histories: &mut [],
                shared: &mut [],
                commons: host.commons,
                sizes: Sizes::ALONE,
                time: &mut host.order.time,
                synced: [0; 2],
                view: &mut host.order.view,
                back: host.back,
                orders_fences: host.orders_fences,
                widest: host.sharing.widest(),
                block_fences: &mut host.order.fences,
                waited: &mut host.order.waited,
            },
        }
    }

    /// Replaces the redex with a value.
    #[inline(always)]
    fn give(&mut self, redex: &Term, value: Value) -> Reduced {
        self.observer.reduct(&value);
        self.thread.drop_operands(redex);
        self.thread.give(value);
        Ok(())
    }

    /// Replaces the redex with a term.
    #[inline(always)]
    fn go_on(&mut self, redex: &Term, next: &'p Term) -> Reduced {
        self.thread.drop_operands(redex);
        self.thread.evaluate(next);
        Ok(())
    }

    /// The premise that the host takes this step.
    #[inline]
    fn host(&mut self, what: &str) -> Result<&mut HostSide<'a, 'p>, Diagnostic> {
        match &mut self.side {
            Side::Host(host) => Ok(host),
            Side::Device(_) => Err(Diagnostic::new(Code::StuckSpace, format!("a kernel cannot {what}"))),
        }
    }

    /// The premise that a thread takes this step.
    #[inline]
    fn device(&mut self, what: &str) -> Result<&mut DeviceSide<'a, 'p>, Diagnostic> {
        match &mut self.side {
            Side::Device(device) => Ok(device),
            Side::Host(_) => Err(Diagnostic::new(Code::StuckSpace, format!("the host cannot {what}"))),
        }
    }

    /// The premise that this step is outside every `on device`.
    #[inline]
    fn impure(&self) -> Reduced {
        if self.thread.on_device == 0 {
            Ok(())
        } else {
            Err(Diagnostic::new(Code::StuckSpace, "`on device` cannot use a buffer or a stream"))
        }
    }

    /// The premise that the host may allocate `bytes` more.
    #[inline]
    fn reserve(&mut self, bytes: usize) -> Reduced {
        let (Side::Host(host), limit) = (&self.side, self.limits.memory) else { return Ok(()) };
        if !self.stores.wants_collection(bytes, limit) {
            return Ok(());
        }
        let needed = self.stores.collect(self.thread, host.streams).saturating_add(bytes);
        if needed <= limit {
            self.stores.note(bytes);
            Ok(())
        } else {
            Err(out_of_memory(needed, limit))
        }
    }
}

/// Takes apart the form that [`next_rule`] chose a rule for.
macro_rules! form {
    ($term:ident, $pattern:pat) => {
        let $pattern = &$term.form else { unreachable!("a rule is given only its own form") };
    };
}
use form;
