(** What is proved of Heddle's first-order core. The definitions are in [Model/].

    Each theorem holds for any devices, any streams, any grid, any interleaving and any choice of writes. The primitives may mean
    anything, up to the laws [keeps_ranges], [exact_integers] and [accumulations_commute] where a theorem names them.

    The machine has no promises, so no theorem covers a run with load buffering. Nor does it let unordered parties share
    [Checked] cells: such a run ends here, with the trap [Sharing]. *)

From Heddle Require Import Safety Determinism Sequential Checking Laws.

Section theorems.
Context `{Arithmetic} (P : program).

(** * The function and the relation *)

Theorem step_is_reduction a c c' : step P a c = Next c' ↔ reduces P a c c'.
Proof. apply step_spec. Qed.

(** The executable checker leaves one premise, which is the solver's. *)
Theorem checker_is_sound :
  check P = Ok () → each_kernel P (λ W k, R_Kernel P W k (levels_of W k)) → well_typed P.
Proof. apply check_leaves_the_solver. Qed.

(** * Promises 1 and 2: safety *)

Theorem preservation c : T_Program P → reachable P c → config_typed P c.
Proof. apply reachable_typed. Qed.

(** Until the run has finished, some actor can take a step, be it one that fails. *)
Theorem some_actor_is_enabled c : finished c ∨ ∃ a, step P a c ≠ Blocked.
Proof. apply config_progress. Qed.

Theorem no_wrong_type_space_or_permission c a s :
  T_Program P → reachable P c → step P a c = Fail (Stuck s) → s = DivergentSync ∨ s = Race.
Proof. apply never_ill_typed. Qed.

(** A kernel that does not synchronise need not be free of races for this: a race ends the run before it can make a
    uniform load vary. [Examples/Orders.v] shows that one that does synchronise must be. *)
Theorem no_divergent_barrier c a :
  keeps_ranges → exact_integers → T_Program P → uniform_program P → hands_over_checked P →
  reachable P c → step P a c ≠ Fail (Stuck DivergentSync).
Proof. apply never_divergent. Qed.

(** A race on a [Checked] buffer is the trap [CheckedRace]. *)
Theorem no_race c a :
  keeps_ranges → exact_integers → T_Program P → race_free_program P → reachable P c → step P a c ≠ Fail (Stuck Race).
Proof. apply never_racy. Qed.

Theorem safety c a s : keeps_ranges → exact_integers → well_typed P → reachable P c → step P a c ≠ Fail (Stuck s).
Proof. apply never_stuck. Qed.

(** So a run that has not finished goes on, or traps. *)
Theorem progress c :
  keeps_ranges → exact_integers → well_typed P → reachable P c →
  finished c ∨ ∃ a, (∃ c', reduces P a c c') ∨ ∃ t, step P a c = Fail (Trap t).
Proof. apply goes_on_or_traps. Qed.

(** * Loans, in any program *)

(** A launch in progress is a task under way, and the tasks that precede such a task are over. *)
Theorem launches_are_under_way c n g :
  reachable P c → stages c !! n = Some (Running g) → ∃ t, is_under_way c n t ∧ job_of t = Run (launch_of g).
Proof. intros ?%reachable_keeps_order. by apply running_is_ready. Qed.

Theorem task_order_is_kept c n t m : reachable P c → is_under_way c n t → m ∈ preceded_by t → is_over (stages c) m.
Proof. intros ?%reachable_keeps_order ?. by eapply under_way_comes_after. Qed.

(** The loans of a task under way clash with no other's, nor with a step of the host, and no other actor changes its cells. *)
Theorem loans_are_exclusive c n t :
  reachable P c → is_under_way c n t →
  let lent := loans_of (job_of t) in
  (∀ m u, n ≠ m → is_under_way c m u → compatible lent (loans_of (job_of u))) ∧
  (∀ p r c', asks OnHost host_context (host_thread (host_of c)) p r → step P TheHost c = Next c' → compatible lent (touched r)) ∧
  (∀ a c', task_of a ≠ Some n → step P a c = Next c' → same_in lent (heap_of c) (heap_of c')).
Proof. intros. split_and!; intros; [by eapply tasks_exclude | by eapply host_excludes | by eapply borrowed_cells_stay]. Qed.

(** Whether a step of the host breaks a loan, or traps in any other way, depends on the host's own state alone, and not on
    the heap or on how far any task has come. The step is held back until all are over. *)
Theorem broken_loans_ignore_the_schedule c c' t :
  host_of c' = host_of c → step P TheHost c = Fail (Trap t) →
  step P TheHost c' = if decide (all_over c') then Fail (Trap t) else Blocked.
Proof. apply host_traps_alike. Qed.

(** * Promise 3: determinism *)

(** If one schedule finishes, then no schedule fails, and each can still reach the same end: the same heap, and the
    same variables on the host. *)
Theorem determinism final c :
  accumulations_commute → T_Program P → deterministic P → reachable P final → finished final → reachable P c →
  leads_to P c final ∧ (∀ a f, step P a c ≠ Fail f) ∧ (finished c → c = final).
Proof. intros ???. by apply one_end. Qed.

(** If one schedule ends in a trap of the host's, such as [BrokenLoan], then each can still reach that trap, and none
    finishes or fails in another way. *)
Theorem host_traps_are_deterministic final t c :
  accumulations_commute → T_Program P → deterministic P → reachable P final → step P TheHost final = Fail (Trap t) → reachable P c →
  leads_to P c final ∧ (∀ a f, step P a c = Fail f → c = final ∧ f = Trap t) ∧ ¬ finished c.
Proof. intros ???. by apply one_trap. Qed.

(** * Sequential consistency *)

(** A race ends a run, so this speaks of every run that has none, and of any other up to its first. *)
Theorem sequential_consistency c g :
  reachable P c → runs c g → only_sc (kernel_of (launch_of g)) → sequentially_consistent g.
Proof. apply reachable_consistent. Qed.

End theorems.

(** Heddle's own arithmetic has the three laws, whatever floats do. *)
Theorem arithmetic_is_lawful floats :
  @keeps_ranges (heddle_arithmetic floats) ∧ @exact_integers (heddle_arithmetic floats) ∧
  @accumulations_commute (heddle_arithmetic floats).
Proof. split_and!; [apply heddle_keeps_ranges | apply heddle_integers_are_exact | apply heddle_accumulations_commute]. Qed.
