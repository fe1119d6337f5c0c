//! The table of everything that can go wrong: one row for each premise, static or dynamic.
//!
//! A row's id and name never change or get reused. A row whose id starts with `C` is a side condition: a part of how
//! levels or effects are worked out. No error names one, but dropping it makes the checker commit that mistake.

/// How a program that fails a premise ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It is refused before it runs.
    Rejected,
    /// It stops at a check that well-typed programs may fail.
    Trap,
    /// It reaches a state that typing rules out.
    Stuck,
    /// It runs out of a resource.
    Limit,
}

struct Row {
    id: &'static str,
    name: &'static str,
    ending: Ending,
    kind: &'static str,
    droppable: bool,
    premise: &'static str,
    help: &'static str,
}

macro_rules! codes {
    (@droppable) => { false };
    (@droppable droppable) => { true };
    ($($ending:ident $kind:literal {
        $($code:ident $id:literal $name:literal $($flag:ident)?: $premise:literal, $help:literal;)*
    })*) => {
        /// A premise that a program can fail, with a stable id.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code { $($(#[doc = $premise] $code,)*)* }

        impl Code {
            /// Every code, in the order of the table.
            pub const ALL: &[Self] = &[$($(Self::$code,)*)*];
        }

        const ROWS: &[Row] = &[$($(Row {
            id: $id, name: $name, ending: Ending::$ending, kind: $kind,
            droppable: codes!(@droppable $($flag)?), premise: $premise, help: $help,
        },)*)*];
    };
}

codes! {
    Rejected "syntax" {
        Grammar "E0101" "grammar": "the text follows the grammar",
            "look here and just before for something missing or left over";
        Nesting "E0102" "nesting": "terms nest at most 2,000 deep",
            "name some of the inner terms with `let`";
        ExitScope "E0103" "exit-scope": "`break`, `continue` and `return` have a loop or function to leave",
            "they cannot leave a closure or `on device`; `break` and `continue` also cannot leave a comprehension";
    }
    Rejected "name" {
        Defined "E0201" "defined": "every name is defined",
            "define it, or check the spelling";
        DefinedOnce "E0202" "defined-once": "no item, field or parameter is defined twice",
            "rename one of them";
        Acyclic "E0203" "acyclic": "no constant or type depends on itself, but a struct or an enum through an array",
            "break the cycle";
        UsedFile "E0204" "used-file": "a file named by `use` can be read",
            "the path is relative to the file that has the `use`, and `.hed` may be left out";
        Overridable "E0205" "overridable": "an override names a `const` or a `type`",
            "check the spelling, or add the `const` to the program";
    }
    Rejected "type" {
        TypeMatch "E0301" "type-match": "a term has the type that its context asks for",
            "change the term or its context; numbers convert only with `as`";
        OperandType "E0302" "operand-type": "an operation is defined on its operands' types",
            "convert the operands with `as`, or use another operation";
        Arity "E0303" "arity": "arguments, indices, fields and dimensions are as many as declared",
            "give exactly as many as are declared";
        FieldExists "E0304" "field-exists": "a field belongs to its struct or tuple",
            "check the spelling; a tuple's fields count from 0";
        LiteralFits "E0305" "literal-fits": "a literal fits its type",
            "give it a wider type with a suffix, as in `5000000000i64` or `1e300f64`";
        Assignable "E0306" "assignable" droppable: "only a `var` of the same function, or a buffer's cell, is assigned",
            "declare it with `var`";
        Constant "E0307" "constant": "a constant, a block size or an extent has a valid value before the run",
            "use only literals, other constants and pure functions here";
        StaticCallee "E0308" "static-callee": "in a kernel or `on device`, every callee is known statically",
            "choose between the calls and not between the functions: `if c { f(x) } else { g(x) }`";
        NoRecursion "E0309" "no-recursion": "a kernel calls no recursive function",
            "write the recursion as a loop, with a `local` buffer for a stack if it needs one";
        Boundary "E0310" "boundary": "a kernel takes buffers, scalars, and tuples and structs of scalars; `main` takes and gives data",
            "pass the parts one by one";
        Size "E0311" "size": "a type, and a kernel with its calls inlined, is of a bounded size",
            "use an array or a loop for what is repeated";
        Lowerable "E0312" "lowerable": "what is inside `on device` can be turned into kernels",
            "move this part out of `on device`";
        OrderFits "E0313" "order-fits" droppable: "only a read acquires, only a write releases, and no fence is `relaxed`",
            "give a load `acquire`, a store `release` and a fence `acq_rel`, or leave the order out";
        SameTypes "E0314" "same-types" droppable: "what the host can give or take has the same type on every device",
            "write `_` for an extent that depends on `WARP` or another constant of the machine";
        Exhaustive "E0315" "exhaustive": "the arms of a `match` cover every value",
            "add the missing arm, or end with `_ => ...`";
    }
    Rejected "space" {
        SpaceAccess "E0401" "space-access" droppable: "each side touches only the memory that it may",
            "move data with `upload`, `download` and `copy`";
        ArgumentSpace "E0402" "argument-space" droppable: "a buffer is in the space that its context asks for",
            "allocate it in that space, or `copy` it to a buffer there";
        Place "E0403" "place" droppable: "neither side uses the other's operations",
            "arrays, transfers, streams and `launch` are the host's; thread ids, barriers, and atomics outside `managed` memory are a kernel's";
        KernelAlloc "E0404" "kernel-alloc" droppable: "`shared` and `local` buffers are allocated at the top level of a kernel",
            "allocate it in the kernel's body, outside any branch, loop or closure, and pass it on";
        BoundarySpace "E0405" "boundary-space": "only `global`, `constant` and `managed` buffers enter a kernel, and none enters or leaves `main`",
            "`upload` an array to get a `global` buffer, and `download` a buffer to get an array";
        Pure "E0406" "pure" droppable: "`on device` and constants use no buffer, stream or event, and do not print",
            "`download` the buffer first, and use the array";
    }
    Rejected "permission" {
        WritePermission "E0501" "write-permission" droppable: "a write goes through a `mut` or `checked` reference",
            "declare the parameter `mut`, or `checked` if the indices come from data";
        ArgumentPermission "E0502" "argument-permission" droppable: "a reference has the permission that its context asks for",
            "any buffer passes as read-only; `mut` and `checked` convert into each other only at `launch`";
    }
    Rejected "divergent-sync" {
        SyncUniform "E0601" "sync-uniform" droppable: "`sync` runs under control that is uniform in the block",
            "move the `sync` out of the divergent code, and guard the work around it instead";
        WarpUniform "E0602" "warp-uniform" droppable: "a warp operation runs under control that is uniform in the warp",
            "let every lane take part, and guard what is done with the result instead";
        WholeWarps "E0603" "whole-warps" droppable: "a kernel with a warp operation has a block of whole warps",
            "make the number of threads in a block a multiple of `WARP`";
    }
    Rejected "race" {
        RaceFree "E0701" "race-free" droppable: "no two threads can touch one cell, one of them writing, with no barrier between",
            "give each thread its own cells, put a `sync` between the accesses, accumulate, or declare the buffer `checked`";
    }
    Trap "bounds" {
        Bounds "T0101" "bounds": "each index is inside its dimension",
            "guard the access, as in `if i < len(a) { ... }`";
    }
    Trap "overflow" {
        Overflow "T0201" "overflow": "signed arithmetic stays inside its type",
            "compute in `i64`, or in an unsigned type, which wraps";
    }
    Trap "divide" {
        Divide "T0301" "divide": "an integer divisor is not zero",
            "test the divisor first";
    }
    Trap "uninitialised" {
        Uninitialised "T0401" "uninitialised": "a `shared` or `local` cell is written before it is read",
            "write the cell first, with a `sync` between if another thread reads it";
    }
    Trap "assert" {
        Assert "T0501" "assert": "an asserted condition holds",
            "check the program's input against the condition";
    }
    Trap "shape" {
        Shape "T0601" "shape": "shapes agree, no extent is negative, and a step is at least 1",
            "check the sizes that reach this operation";
    }
    Trap "alias" {
        Alias "T0701" "alias": "a launch that may write a cell is given it once",
            "give the kernel a separate buffer to write, and swap the two between launches";
    }
    Trap "launch" {
        Launch "T0801" "launch": "a grid is not negative, its ids fit `i32`, and its blocks fit the machine",
            "make the grid or the block smaller, or choose another `--machine`";
    }
    Trap "race" {
        CheckedRace "T0901" "checked-race": "no two threads race on a `checked` buffer",
            "give each thread its own cells, put a `sync` between the accesses, or use an accumulation";
        Loan "T0902" "loan": "two unordered parties hold one cell only if neither may write it, or both hold it as `checked`",
            "`record()` an event after the first, and put `after` or `wait` before the second";
    }
    Trap "device" {
        Device "T1001" "device": "a stream's device exists, and a launch is given no other device's `global` or `constant` buffer",
            "add a device with `--device`; move data with `copy_async`, or use `managed` memory";
    }
    Trap "mask" {
        Mask "T1101" "mask": "a mask names its own lane and the one that is read, and all that it names come there with that mask",
            "take the mask from a `ballot` of the condition, just before the lanes part, and read only the lanes that it names";
    }
    Stuck "type" {
        StuckType "S0301" "stuck-type": "a rule's operands have the form that it needs",
            "`heddle check` finds this before the run";
    }
    Stuck "space" {
        StuckSpace "S0401" "stuck-space": "each side uses only its own memory and operations",
            "`heddle check` finds this before the run";
    }
    Stuck "permission" {
        StuckPermission "S0501" "stuck-permission": "a reference allows what is done with it",
            "`heddle check` finds this before the run";
    }
    Stuck "divergent-sync" {
        StuckSync "S0601" "stuck-sync": "all threads reach the same barrier, by the same calls, in the same iterations",
            "move the barrier out of the divergent code, and guard the work around it instead";
    }
    Stuck "race" {
        StuckRace "S0701" "stuck-race": "a barrier orders any two accesses that conflict",
            "give each thread its own cells, put a `sync` between the accesses, or use an accumulation";
    }
    Limit "steps" {
        Steps "L0101" "steps": "a run ends within its steps",
            "look for a loop without end, or raise `--max-steps`";
    }
    Limit "memory" {
        Memory "L0201" "memory": "live arrays and buffers fit the memory allowed",
            "check the sizes, or raise `--max-memory`";
    }
    Limit "depth" {
        Depth "L0301" "depth": "calls nest within the depth allowed",
            "look for recursion without end, or raise `--max-depth`";
    }
    Limit "promise" {
        Promise "L0501" "promise": "a thread makes each write that a schedule has it promise",
            "take the schedule from `heddle explore --schedules`, for this very program";
    }
    Limit "tasks" {
        Tasks "L0601" "tasks": "a device has at most 2^24 streams, and a stream at most 2^28 tasks",
            "use a stream again, or make a new one now and then";
    }
    Limit "states" {
        States "L0401" "states": "an exploration ends within its states",
            "use fewer threads or smaller data, or raise `--max-states`";
    }
    Rejected "divergent-sync" {
        ExitControl "C0601" "exit-control" droppable: "what follows an exit runs under the control of that exit",
            "the threads that left do not reach a later barrier";
        LoopControl "C0602" "loop-control" droppable: "an exit from a loop raises the control of its whole body",
            "the threads that left do not reach the next iteration's barriers";
        LoopLevels "C0603" "loop-levels" droppable: "a level that rises late in a loop's body holds from its start",
            "the next iteration reads what this one assigned";
        ImplicitFlow "C0604" "implicit-flow" droppable: "control flows into a scalar that is assigned or chosen under it",
            "a choice between two uniform values, on a varying condition, varies";
        BufferChoice "C0605" "buffer-choice" droppable: "control flows into a buffer that is assigned or chosen under it",
            "threads that choose different buffers load different values";
        IndexLevel "C0606" "index-level" droppable: "a load varies as much as its indices",
            "threads that load different cells get different values";
        LocalLevel "C0607" "local-level" droppable: "a `local` buffer varies between lanes",
            "each thread has its own, so one index gives different values";
        AtomicLevel "C0608" "atomic-level" droppable: "the result of an atomic varies between lanes",
            "each thread sees another old value, whatever the operands are";
        ShuffleLevel "C0609" "shuffle-level" droppable: "a shuffle varies between lanes unless all name one source",
            "lanes that read different lanes get different values";
        ExchangeLevel "C0610" "exchange-level" droppable: "the result of a shuffle or a ballot varies between warps",
            "each warp exchanges on its own";
        RowLevel "C0611" "row-level" droppable: "a warp agrees on `thread.y` or `.z` only if rows are whole warps",
            "a warp may straddle two rows";
        HandedLevel "C0612" "handed-level" droppable: "after an acquire, a load from a `checked` buffer varies until a barrier",
            "a flag or a lock lets the cell change between two threads' loads, with no race";
    }
    Rejected "race" {
        BackEdge "C0701" "back-edge" droppable: "the tail of one iteration meets the head of the next",
            "a barrier in the middle of a loop's body does not separate them";
        EmptyLoop "C0702" "empty-loop" droppable: "a loop that may run zero times supplies no barrier",
            "what comes before it may meet what comes after it";
        UntakenBranch "C0703" "untaken-branch" droppable: "a branch that may not be taken supplies no barrier",
            "what comes before it may meet what comes after it";
        ChangedVariable "C0704" "changed-variable" droppable: "the same index text under a changed variable is another index",
            "a thread's own cell becomes its neighbour's";
        OwnIterations "C0705" "own-iterations" droppable: "between barriers, each thread ranges over its own iterations",
            "one thread may be iterations ahead of another";
        OtherBlocks "C0706" "other-blocks" droppable: "threads of different blocks can race",
            "an index that is unique in a block is not unique in the grid";
        BlockBarrier "C0707" "block-barrier" droppable: "`sync` does not order different blocks",
            "only the end of a launch does";
        WarpBarrier "C0708" "warp-barrier" droppable: "`sync warp` does not order different warps",
            "only `sync` does";
        ExchangeOrder "C0709" "exchange-order" droppable: "a shuffle or a ballot orders no access",
            "lanes meet there, but their memory does not";
        SameWarp "C0710" "same-warp" droppable: "lanes of one warp can race",
            "a warp is not one thread";
        LaneOrder "C0711" "lane-order" droppable: "lanes of one warp can race at different accesses",
            "since Volta, a warp does not run in lockstep";
        AllAxes "C0712" "all-axes" droppable: "threads differ if any of their coordinates do",
            "`thread.x` alone is not unique in a block of two dimensions";
        AliasedParameters "C0713" "aliased-parameters" droppable: "two parameters of a function may be one buffer",
            "only a launch checks that its buffers differ";
        UnsignedWrap "C0714" "unsigned-wrap" droppable: "unsigned arithmetic wraps",
            "indices that differ as integers may be equal modulo 2^32";
        UpdateConflict "C0715" "update-conflict" droppable: "an accumulation or an atomic races with a plain access",
            "it is safe only beside other accumulations and atomics";
        NarrowScope "C0716" "narrow-scope" droppable: "an atomic of `block` scope races with those of other blocks",
            "each of two atomics must have the other's thread in its scope";
        FenceOrder "C0717" "fence-order" droppable: "a fence is no barrier",
            "it waits for no thread, so either access may still come first";
    }
    Rejected "race" {
        EveryDevice "C0801" "every-device" droppable: "a kernel is checked with the constants of each device",
            "what is uniform or apart in one size of warp need not be in another";
    }
    Rejected "type" {
        StreamAccumulations "C0802" "stream-accumulations" droppable: "accumulations of launches in different streams may meet in one cell",
            "a sum and a maximum of one `checked` cell do not commute";
    }
    Rejected "divergent-sync" {
        OutsideWrites "C0803" "outside-writes" droppable: "a `checked` buffer that a kernel only reads may be written by another party",
            "the host or another launch can hand it a new value between two threads' loads";
    }
}

impl Code {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// The stable id, such as `E0601`.
    pub fn id(self) -> &'static str {
        self.row().id
    }

    /// The premise's name, such as `sync-uniform`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// How a program that fails it ends.
    pub fn ending(self) -> Ending {
        self.row().ending
    }

    /// The kind within that ending, such as `divergent-sync`.
    pub fn kind(self) -> &'static str {
        self.row().kind
    }

    /// Whether the checker can be told to go without this premise.
    pub fn is_droppable(self) -> bool {
        self.row().droppable
    }

    /// Whether it is a side condition, which no error names: a program that needs it fails a premise of its kind.
    #[doc(hidden)]
    pub fn is_side_condition(self) -> bool {
        self.id().starts_with('C')
    }

    /// What must hold.
    pub fn premise(self) -> &'static str {
        self.row().premise
    }

    /// What to do, in general, when it does not. For a side condition, why it is there.
    pub fn help(self) -> &'static str {
        self.row().help
    }
}
