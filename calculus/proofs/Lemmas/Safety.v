(** From the facts about threads and groups to whole programs. *)

From Heddle Require Export Races.

Section safety.
Context `{Arithmetic} (P : program) (c : config) (a : actor).

Lemma who_is_stuck s :
  T_Program P → reachable P c → step P a c = Fail (Stuck s) →
  ∃ g, device c = Busy g ∧ tracked g ∧ grid_typed P g ∧
       (s = Race ∧ (∃ t, thread_step t g = Fail (Stuck Race)) ∨ s = DivergentSync ∧ ∃ gr, group_step gr g = Fail (Stuck s)).
Proof.
  intros HP Hc. pose proof (reachable_typed _ _ HP Hc) as Htyped. destruct a as [| |w].
  - by intros ?%host_not_stuck.
  - simpl. unfold queue_step. by repeat case_match.
  - simpl. destruct (device c) as [|g] eqn:Hg; [done|]. destruct (grid_step w g) eqn:Hstep; try done. intros [= ->].
    pose proof (device_typed _ _ Htyped _ Hg) as Hgrid. exists g. split_and!; [done | by eapply reachable_tracked | done |].
    destruct w as [t|gr]; simpl in Hstep.
    + destruct (thread_stuck_on_race _ _ _ _ Hgrid Hstep) as [-> _]. eauto.
    + right. split; [|eauto]. unfold group_step in Hstep. repeat case_match; congruence.
Qed.

Lemma never_ill_typed s : T_Program P → reachable P c → step P a c = Fail (Stuck s) → s = DivergentSync ∨ s = Race.
Proof. intros ?? ?%who_is_stuck; naive_solver. Qed.

Lemma never_divergent :
  keeps_ranges → exact_integers → T_Program P → uniform_program P → reachable P c → step P a c ≠ Fail (Stuck DivergentSync).
Proof.
  intros ??? Huniform ? (g & ? & ? & [(Hk & HW & _)%launchable_inv _] & [[? _]|(_ & gr & Hstuck)])%who_is_stuck; try done.
  destruct (proj1 (Forall_forall _ _) Huniform _ Hk) as [Λ HΛ]. rewrite <-HW in HΛ. eapply group_never_fails; eauto using reachable_orderly.
Qed.

Lemma never_racy :
  keeps_ranges → exact_integers → T_Program P → race_free_program P → reachable P c → step P a c ≠ Fail (Stuck Race).
Proof.
  intros Hkeeps Hexact HP Hfree Hc (g & Hbusy & Hg & Hgrid & [(_ & t & Hstuck)|[? _]])%who_is_stuck; try done.
  destruct (reachable_valid Hkeeps P c (text_in_range _ HP) Hc) as (_ & _ & _ & Hvalid).
  rewrite Hbusy in Hvalid. destruct Hvalid as [[Harguments _] Hpool _].
  destruct (thread_stuck_on_race _ _ _ _ Hgrid Hstuck) as (_ & th & p & action & q & cell & Ht & Hasks & Hq & Hracy).
  destruct Hgrid as [Hl _]. destruct (launchable_inv _ _ Hl) as (Hk & HW & _).
  destruct (proj1 (Forall_forall _ _) Hfree _ Hk) as (Λ & HΛ & Hdisjoint). rewrite <-HW in HΛ.
  apply not_true_iff_false in Hracy. apply Hracy, is_ordered_spec.
  exact (access_is_ordered _ _ _ _ _ _ _ _ Hexact Hg (reachable_orderly _ _ _ Hkeeps HP Hc Hbusy) Hpool HΛ (Hdisjoint _ Hl Harguments eq_refl) Ht Hasks Hq).
Qed.

Lemma never_stuck s : keeps_ranges → exact_integers → well_typed P → reachable P c → step P a c ≠ Fail (Stuck s).
Proof.
  intros ?? [HP Hfree] Hc Hstuck. destruct (never_ill_typed _ HP Hc Hstuck); subst; [|by eapply never_racy].
  eapply never_divergent; [done | done | done | | done..]. eapply Forall_impl; [apply Hfree | naive_solver].
Qed.

End safety.

Lemma goes_on_or_traps `{Arithmetic} P c :
  keeps_ranges → exact_integers → well_typed P → reachable P c → finished c ∨ ∃ a, (∃ c', reduces P a c c') ∨ ∃ t, step P a c = Fail (Trap t).
Proof.
  intros Hkeeps Hexact HP Hc. destruct (config_progress P c) as [?|[a ?]]; [by left | right; exists a].
  destruct (step P a c) as [c'|[t|s]|] eqn:Hstep; [left; exists c'; by apply step_spec | eauto | | done].
  by destruct (never_stuck P c a s Hkeeps Hexact HP Hc).
Qed.
