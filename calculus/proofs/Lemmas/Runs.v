(** What one thread can do if its loads and meetings may give anything.

    The proofs about levels and effects follow the syntax, so they use a big-step relation that may be cut short at
    any point. Every thread of a launch has such a run behind it. *)

From Heddle Require Export Agreement.

Inductive outcome := Ends (by_exit : option label) | Cut.
Notation Normal := (Ends None).
Notation Exits l := (Ends (Some l)).

Definition state : Type := environment * log.
Definition behaviour := state → outcome → state → Prop.

Definition cut : behaviour := λ σ o σ', o = Cut ∧ σ' = σ.
Definition stop (by_exit : option label) : behaviour := λ σ o σ', (o = Cut ∨ o = Ends by_exit) ∧ σ' = σ.

Definition sequence (A B : behaviour) : behaviour := λ σ o σ',
  o ≠ Normal ∧ A σ o σ' ∨ ∃ σ1, A σ Normal σ1 ∧ B σ1 o σ'.

Fixpoint iterate (A : nat → behaviour) (n fuel : nat) : behaviour :=
  match fuel with 0 => cut | S fuel => sequence (A n) (iterate A (S n) fuel) end.

Definition catch (l : label) (o : outcome) : outcome :=
  match o with Exits l' => if decide (l' = l) then Normal else o | _ => o end.

Definition answers (r : request) (v : value) : Prop := ∀ known, r = Give known → v = known.

Definition grows (A : behaviour) : Prop := ∀ σ o σ', A σ o σ' → σ.2 `suffix_of` σ'.2.

Lemma sequence_grows A B : grows A → grows B → grows (sequence A B).
Proof. intros HA HB σ o σ' [[_ ?]|(σ1 & ? & ?)]; [eauto | trans σ1.2; eauto]. Qed.

Lemma iterate_grows A n fuel : (∀ n, grows (A n)) → grows (iterate A n fuel).
Proof. intros HA. revert n. induction fuel; intros n; [by intros ??? [_ ->] | by apply sequence_grows]. Qed.

(** A property of operands that a run may be required to keep. By default there is none. *)
Class Operands := admits : atom → value → Prop.
#[export] Instance any_operands : Operands | 100 := λ _ _, True.

Definition are_admitted `{Operands} (κ : context) (ρ : environment) (operands : list atom) : Prop :=
  Forall (λ a, admits a (eval κ ρ a)) operands.

Definition has_admitted_operands `{Operands} (κ : context) (th : thread) : Prop :=
  match focus th with Do _ _ _ operands => are_admitted κ (env th) operands | _ => True end.

Lemma any_are_admitted κ th : has_admitted_operands κ th.
Proof. unfold has_admitted_operands. case_match; try done. by apply Forall_true. Qed.

Section runs.
Context `{Arithmetic} {admitted : Operands} (κ : context).

Definition perform (p : position) (x : var) (op : operation) (operands : list atom) : behaviour := λ σ o σ',
  cut σ o σ' ∨
  ∃ r v, requests OnDevice op (eval κ σ.1 <$> operands) r ∧ (answers r v ∧ are_admitted κ σ.1 operands) ∧ (o = Cut ∨ o = Normal) ∧
         σ' = (<[x := v]> σ.1, Event p r v :: σ.2).

Fixpoint run (s : stmt) (I : list nat) : behaviour :=
  match s with
  | Skip => stop None
  | Do n x op operands => perform (n, I) x op operands
  | Seq s1 s2 => sequence (run s1 I) (run s2 I)
  | If a s1 s2 => λ σ o σ', cut σ o σ' ∨ ∃ b, truth (eval κ σ.1 a) = Some b ∧ (if b then run s1 I else run s2 I) σ o σ'
  | Loop n s => λ σ o σ', ∃ fuel, iterate (λ i, run s (i :: I)) n fuel σ o σ'
  | Labelled l s => λ σ o σ', ∃ inner, run s I σ inner σ' ∧ o = catch l inner
  | Exit l => stop (Some l)
  end.

Lemma run_cut s I σ : run s I σ Cut σ.
Proof. induction s; simpl; try (by left); try (by split; [left|]); [by exists 0 | by exists Cut]. Qed.

Lemma run_grows s I : grows (run s I).
Proof.
  revert I. induction s as [| | |a s1 IH1 s2 IH2|n s IH|l s IH|]; intros I; simpl.
  - by intros ??? [_ ->].
  - intros ??? [[_ ->]|(r & v & _ & _ & _ & ->)]; [done | by apply suffix_cons_r].
  - by apply sequence_grows.
  - intros ??? [[_ ->]|([] & _ & ?)]; [done | by eapply IH1 | by eapply IH2].
  - intros ??? [fuel Hrun]. eapply iterate_grows, Hrun. intros i. apply IH.
  - intros ??? (? & ? & _). by eapply IH.
  - by intros ??? [_ ->].
Qed.

Lemma run_may_end s I σ e σ' : run s I σ (Ends e) σ' → may_end s e = true.
Proof.
  revert I σ e σ'. induction s as [| |s1 IH1 s2 IH2|a s1 IH1 s2 IH2|n s IH|l s IH|]; intros I σ e σ'; simpl;
    rewrite ?orb_true_iff, ?andb_true_iff, ?bool_decide_eq_true.
  - unfold stop. naive_solver.
  - unfold perform, cut. naive_solver.
  - intros [[? ?]|(? & ? & ?)]; [left; split; [congruence|] | right]; eauto.
  - intros [[? _]|([] & _ & ?)]; [done | eauto..].
  - intros [fuel Hrun]. revert n σ Hrun. induction fuel as [|fuel IHfuel]; intros n σ; [by intros []|].
    intros [[? ?]|(? & _ & ?)]; [split; [congruence|] |]; eauto.
  - intros ([[l'|]|] & ? & ?); simplify_eq/=; [case_decide; simplify_eq|]; naive_solver.
  - unfold stop. naive_solver.
Qed.

(** * Positions are not repeated *)

(** The behaviour adds events at distinct positions, all with the property. *)
Definition visits (A : behaviour) (Q : position → Prop) : Prop :=
  ∀ σ o σ', A σ o σ' → ∃ new, σ'.2 = new ++ σ.2 ∧ NoDup (where_done <$> new) ∧ Forall Q (where_done <$> new).

Lemma visits_nothing (L : log) Q : ∃ new, L = new ++ L ∧ NoDup (where_done <$> new) ∧ Forall Q (where_done <$> new).
Proof. exists []. repeat constructor. Qed.

Lemma visits_weaken A (Q R : position → Prop) : visits A Q → (∀ p, Q p → R p) → visits A R.
Proof. intros HA ? σ o σ' (new & ? & ? & ?)%HA. eauto using Forall_impl. Qed.

Lemma sequence_visits A B Q R :
  visits A Q → visits B R → (∀ p, Q p → ¬ R p) → visits (sequence A B) (λ p, Q p ∨ R p).
Proof.
  intros HA HB Hapart σ o σ' [[_ Hrun]|(σ1 & (new1 & Hlog & ? & HQ)%HA & (new2 & -> & ? & HR)%HB)].
  - eapply visits_weaken, Hrun; eauto.
  - exists (new2 ++ new1). rewrite Hlog, (assoc (++)), fmap_app, NoDup_app, Forall_forall. rewrite Forall_forall in HQ, HR.
    split_and!; try done; [naive_solver | intros p [?|?]%elem_of_app; auto].
Qed.

Lemma run_visits s I : NoDup (sites s) → visits (run s I) (λ p, p.1 ∈ sites s ∧ I `suffix_of` p.2).
Proof.
  unfold sites. revert I. induction s as [| |s1 IH1 s2 IH2|a s1 IH1 s2 IH2|n s IH|l s IH|]; intros I; simpl.
  - intros _ ??? [_ ->]. apply visits_nothing.
  - intros _ ??? [[_ ->]|(r & v & _ & _ & _ & ->)]; [apply visits_nothing|].
    eexists [_]. repeat constructor; [apply not_elem_of_nil | done].
  - rewrite fmap_app, NoDup_app. intros (? & ? & ?).
    eapply visits_weaken; [apply sequence_visits; [by apply IH1 | by apply IH2 |] |]; intros p; simpl;
      rewrite ?elem_of_app; naive_solver.
  - rewrite fmap_app, NoDup_app. intros (? & _ & ?) ??? [[_ ->]|([] & _ & Hrun)]; [apply visits_nothing|..];
      (eapply (visits_weaken _ _ (λ p, _ ∧ _)), Hrun; [by auto|]); simpl; intros ?; rewrite elem_of_app; tauto.
  - intros Hsites ??? [fuel Hrun]. set (here := (λ o : occurrence, o.1.1.1) <$> operations s) in *.
    assert (Hloop : ∀ fuel n, visits (iterate (λ i, run s (i :: I)) n fuel)
                                     (λ p, p.1 ∈ here ∧ ∃ i, n ≤ i ∧ i :: I `suffix_of` p.2)).
    { clear Hrun. intros more. induction more as [|more IHmore]; intros m; [intros ??? [_ ->]; apply visits_nothing|].
      eapply visits_weaken; [apply sequence_visits; [by apply IH | apply IHmore |] |].
      - intros p [_ [pre1 ->]] (_ & i & ? & pre2 & [_ ?]%app_inj_2); [|done]. simplify_eq. lia.
      - intros p [[? ?]|(? & i & ? & ?)]; (split; [done|]); [exists m | exists i]; split; done || lia. }
    eapply (visits_weaken _ _ (λ p, _ ∧ _)), Hrun; [apply Hloop|]. intros p (? & i & _ & ?). eauto using suffix_cons_l.
  - intros ???? (? & ? & _). by eapply IH.
  - intros _ ??? [_ ->]. apply visits_nothing.
Qed.

(** * From small steps to runs *)

Inductive local_step : relation thread :=
  | Local_Move th th' : moves κ th th' → local_step th th'
  | Local_Ask th p r v : asks OnDevice κ th p r → answers r v → has_admitted_operands κ th → local_step th (resume th r v).

(** The rest of a run, once the statement in focus has given an outcome. *)
Fixpoint unwind (K : list frame) (o : outcome) : behaviour := λ σ o' σ',
  match K, o with
  | [], _ => o' = o ∧ σ' = σ
  | Then s :: K, Normal => ∃ o1 σ1, run s (iterations K) σ o1 σ1 ∧ unwind K o1 σ1 o' σ'
  | InLoop n s :: K, Normal => ∃ o1 σ1, run (Loop (S n) s) (iterations K) σ o1 σ1 ∧ unwind K o1 σ1 o' σ'
  | InLabel l :: K, _ => unwind K (catch l o) σ o' σ'
  | _ :: K, _ => unwind K o σ o' σ'
  end.

Definition continues (th : thread) (o' : outcome) (σ' : state) : Prop :=
  ∃ o σ, run (focus th) (iterations (stack th)) (env th, log_of th) o σ ∧ unwind (stack th) o σ o' σ'.

Lemma unwind_cut K σ : unwind K Cut σ Cut σ.
Proof. by induction K as [|[] K]. Qed.

Lemma continues_back th th' o' σ' : local_step th th' → continues th' o' σ' → continues th o' σ'.
Proof.
  assert (Hstop : ∀ e σ, stop e σ (Ends e) σ) by (by split; [right|]).
  assert (Hcut : ∀ e σ, stop e σ Cut σ) by (by split; [left|]).
  unfold continues. destruct 1 as [?? Hmove|???? [] ??]; [destruct Hmove as [| |a b| | | | | |l f]|]; simpl;
    intros (o & σ & Hrun & Hrest).
  - destruct o as [[]|]; [|destruct Hrest as (? & ? & ? & ?)|]; do 2 eexists; (split; [|exact eq_refl || eassumption]);
      [by left | right; eauto | by left].
  - exists Normal. eauto 6.
  - exists o, σ. split; [|done]. right. exists b. by destruct b.
  - destruct o as [[]|]; [|destruct Hrest as (? & ? & [fuel ?] & ?)|]; do 2 eexists; (split; [|eassumption]);
      [exists 1; by left | exists (S fuel); right; eauto | exists 1; by left].
  - exists Normal. eauto 6.
  - eauto 6.
  - destruct Hrun as [[-> | ->] ->]; [exists Cut | exists Normal]; eauto.
  - destruct Hrun as [[-> | ->] ->]; [exists Cut | exists (Exits l)]; simpl; rewrite ?decide_True; eauto.
  - destruct Hrun as [[-> | ->] ->]; [exists Cut | exists (Exits l)]; destruct f; simpl; rewrite ?decide_False by congruence; eauto.
  - destruct Hrun as [? ->]. do 2 eexists. split; [|done]. right. eauto 8.
Qed.

Lemma run_behind c th :
  rtc local_step (start c) th →
  run (body c) [] (initial_env c, []) Cut (env th, log_of th) ∧
  (ended th → run (body c) [] (initial_env c, []) Normal (env th, log_of th)).
Proof.
  intros Hsteps. assert (Hback : ∀ o σ, continues th o σ → run (body c) [] (initial_env c, []) o σ).
  { intros o σ Hth. assert (continues (start c) o σ) as (? & ? & ? & -> & ->); [|done].
    induction Hsteps; eauto using continues_back. }
  split; [|intros [Hfocus Hstack]]; apply Hback; do 2 eexists.
  - split; [apply run_cut | apply unwind_cut].
  - rewrite Hfocus, Hstack. split; [|done]. by split; [right|].
Qed.

Definition remaining (th : thread) : list occurrence :=
  operations (focus th) ++ (stack th ≫= λ f, match f with Then s | InLoop _ s => operations s | InLabel _ => [] end).

Lemma operation_in_text c n x op operands K ρ L :
  rtc local_step (start c) (Thread (Do n x op operands) K ρ L) → (n, x, op, operands) ∈ operations (body c).
Proof.
  assert (Hall : ∀ th, rtc local_step (start c) th → remaining th ⊆ operations (body c)); [|intros Hth%Hall; apply Hth; left].
  apply rtc_ind_r; [unfold remaining; simpl; by rewrite app_nil_r|]. intros th th' _ Hstep IH. etrans; [|apply IH].
  destruct Hstep as [?? [| |? []| | | | | |]|???? []]; unfold remaining; csimpl; intros o;
    rewrite ?elem_of_cons, ?elem_of_app; tauto.
Qed.

Lemma log_resume here th p r v : asks here κ th p r → log_of (resume th r v) = Event p r v :: log_of th.
Proof. by destruct 1. Qed.

Lemma log_moves th th' : moves κ th th' → log_of th' = log_of th.
Proof. by destruct 1. Qed.

End runs.
