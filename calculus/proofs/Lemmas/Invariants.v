(** What holds of every launch, well-typed or not, because the machine tests its premises.

    The second access of a race never takes effect. So two threads that load one cell between the same barriers get
    one value, and uniformity can rest on that without waiting for the proof of race freedom. *)

From Heddle Require Export Noninterference.

(** * Clocks *)

Lemma meetings_narrower ℓ ℓ' L : ℓ' ⊑ ℓ → meetings ℓ' L = filter (λ mp, scope mp.1 ⊑ ℓ') (meetings ℓ L).
Proof.
  intros. unfold meetings. induction L as [|e L IH]; [done|]. csimpl. rewrite IH. destruct (meeting_of _) as [m|]; [|done].
  simpl. repeat case_decide; simpl; rewrite ?filter_cons; simpl; repeat case_decide; try done. levels.
Qed.

Lemma time_clock ℓ L : time ℓ (clock_of L) = length (barriers ℓ L).
Proof.
  destruct ℓ; try done; simpl; unfold barriers, meetings; [|do 2 f_equal];
    induction L as [|e L IH]; csimpl; try done; destruct (meeting_of _) as [[]|]; simpl; congruence.
Qed.

Lemma barriers_suffix ℓ L L' : L `suffix_of` L' → barriers ℓ L `suffix_of` barriers ℓ L'.
Proof. intros [new ->]. unfold barriers, meetings. rewrite omap_app, filter_app. by eexists. Qed.

(** [before], together with what holds of any access that is earlier in real time. *)
Definition precedes (l : launch) (a b : stamp) : Prop :=
  before l a b ∧ ∀ ℓ, ℓ ⊑ common l a.1 b.1 → time ℓ a.2 ≤ time ℓ b.2.

(** Nothing lies between accesses that two threads make after the same barriers. *)
Lemma nothing_between l a b c :
  precedes l a b → precedes l b c → a.1 ≠ c.1 → (∀ ℓ, ℓ ⊑ common l a.1 c.1 → time ℓ a.2 = time ℓ c.2) → False.
Proof.
  intros [Hab Hab'] [Hbc Hbc'] Hne Hsame. rewrite <-(common_lane l) in Hne. unfold before in *. simpl in *.
  pose proof (common_trans l a.1 b.1 c.1) as Htrans.
  set (ℓ := if decide (common l a.1 b.1 ⊑ common l b.1 c.1) then common l a.1 b.1 else common l b.1 c.1).
  assert (ℓ ⊑ common l a.1 b.1 ∧ ℓ ⊑ common l b.1 c.1) as [H1 H2] by (subst ℓ; case_decide; levels).
  specialize (Htrans ℓ H1 H2). specialize (Hab' ℓ H1). specialize (Hbc' ℓ H2). specialize (Hsame ℓ Htrans).
  assert (ℓ ≠ Lane) by (intros Hℓ; rewrite Hℓ in Htrans; destruct (common l a.1 c.1); done || levels).
  subst ℓ. case_decide; destruct Hab, Hbc; done || lia.
Qed.

(** An exchange that is over is among the meetings that its thread has passed. *)
Lemma exchange_is_past ℓ e past L m z n :
  e :: past `suffix_of` L → alike ℓ (Wait m z n) (asked e) → meetings ℓ L ≠ meetings ℓ past.
Proof.
  intros [new ->] Halike Hsame%(f_equal length). unfold meetings in Hsame. rewrite omap_app, app_length in Hsame.
  destruct e. inversion Halike; simplify_eq/=. rewrite decide_True in Hsame by done. simpl in Hsame. lia.
Qed.

Lemma alike_sym ℓ r1 r2 : alike ℓ r1 r2 → alike ℓ r2 r1.
Proof. destruct 1; by constructor. Qed.

(** * The logs of a launch *)

Definition happened (Ls : list log) (t : nat) (e : event) (past : log) : Prop :=
  ∃ L, Ls !! t = Some L ∧ e :: past `suffix_of` L.

Definition appended (new : nat → option event) (Ls : list log) : list log := imap (λ t L, option_list (new t) ++ L) Ls.

Definition only (t : nat) (e : event) (u : nat) : option event := if decide (u = t) then Some e else None.

Lemma only_some t e u e' : only t e u = Some e' ↔ u = t ∧ e' = e.
Proof. unfold only. case_decide; naive_solver. Qed.

Lemma lookup_appended new Ls t : appended new Ls !! t = app (option_list (new t)) <$> Ls !! t.
Proof. unfold appended. by rewrite list_lookup_imap. Qed.

Lemma happened_appended new Ls t e past :
  happened (appended new Ls) t e past ↔ happened Ls t e past ∨ new t = Some e ∧ Ls !! t = Some past.
Proof.
  unfold happened. rewrite lookup_appended. destruct (Ls !! t) as [L|]; [|naive_solver].
  pose proof (suffix_cons_iff (e :: past)). destruct (new t); naive_solver.
Qed.

Section logs.
Context (l : launch).

(** The threads of a group have passed the same meetings of that group. *)
Definition in_step (Ls : list log) : Prop :=
  ∀ t u L L' ℓ, Ls !! t = Some L → Ls !! u = Some L' → ℓ ⊑ common l t u → meetings ℓ L = meetings ℓ L'.

Definition history_is_real (Ls : list log) (H : history) : Prop :=
  ∀ c k t now, (t, now) ∈ recorded H c k →
    ∃ e past a q, happened Ls t e past ∧ asked e = Access a q c ∧ kind_of a = k ∧ now = clock_of past.

(** What a load gave is still in its cell, unless a later access has changed it. *)
Definition loads_stand (Ls : list log) (H : history) (σ : store) : Prop :=
  ∀ t e past q c, happened Ls t e past → asked e = Access Get q c →
    (t, clock_of past) ∈ recorded H c Read ∧
    (Scalar (element c.1) <$> contents σ c = Some (answer e) ∨
     ∃ k later, k ≠ Read ∧ later ∈ recorded H c k ∧ precedes l (t, clock_of past) later).

Definition answers_agree (Ls : list log) : Prop :=
  ∀ t u e1 past1 e2 past2, t ≠ u → happened Ls t e1 past1 → happened Ls u e2 past2 →
    meetings (common l t u) past1 = meetings (common l t u) past2 →
    alike (common l t u) (asked e1) (asked e2) → answer e1 = answer e2.

Record coherent (Ls : list log) (H : history) (σ : store) : Prop := {
  coherent_meetings : in_step Ls;
  coherent_history : history_is_real Ls H;
  coherent_loads : loads_stand Ls H σ;
  coherent_answers : answers_agree Ls;
}.

Lemma barriers_so_far Ls t u e past L ℓ :
  in_step Ls → happened Ls t e past → Ls !! u = Some L → ℓ ⊑ common l t u → barriers ℓ past `suffix_of` barriers ℓ L.
Proof.
  intros Hstep (L' & Ht & ?%suffix_cons_l) Hu Hℓ. unfold barriers at 2. rewrite <-(Hstep _ _ _ _ _ Ht Hu Hℓ).
  by apply barriers_suffix.
Qed.

Lemma before_precedes Ls H σ c k earlier u L :
  coherent Ls H σ → earlier ∈ recorded H c k → Ls !! u = Some L →
  before l earlier (u, clock_of L) → precedes l earlier (u, clock_of L).
Proof.
  destruct earlier as [t now]. intros [Hstep Hreal _ _] (e & past & _ & _ & ? & _ & _ & ->)%Hreal ??. split; [done|].
  intros ℓ ?. cbn [snd]. rewrite !time_clock. by eapply suffix_length, barriers_so_far.
Qed.

Lemma in_step_appended new Ls :
  in_step Ls →
  (∀ t u ℓ, is_Some (Ls !! t) → is_Some (Ls !! u) → ℓ ⊑ common l t u →
            meetings ℓ (option_list (new t)) = meetings ℓ (option_list (new u))) →
  in_step (appended new Ls).
Proof.
  intros Hstep Hnew t u L L' ℓ. rewrite !lookup_appended. intros (? & ? & ->)%fmap_Some (? & ? & ->)%fmap_Some ?.
  unfold meetings. rewrite !omap_app. f_equal; [by apply Hnew | by eapply Hstep].
Qed.

Lemma in_step_only t e Ls : in_step Ls → meeting_of (asked e) = None → in_step (appended (only t e) Ls).
Proof.
  intros ? He. apply in_step_appended; [done|]. intros. unfold only, meetings. repeat case_decide; csimpl; by rewrite ?He.
Qed.

Lemma answers_agree_appended new Ls :
  answers_agree Ls →
  (∀ t u e1 L e2 past, t ≠ u → new t = Some e1 → Ls !! t = Some L → happened Ls u e2 past →
     meetings (common l t u) L = meetings (common l t u) past → alike (common l t u) (asked e1) (asked e2) →
     answer e1 = answer e2) →
  (∀ t u e1 e2, t ≠ u → new t = Some e1 → new u = Some e2 → alike (common l t u) (asked e1) (asked e2) →
     answer e1 = answer e2) →
  answers_agree (appended new Ls).
Proof.
  intros Hold Hmixed Hnew t u e1 past1 e2 past2 ? [?|[??]]%happened_appended [?|[??]]%happened_appended ? Halike;
    [by eapply (Hold t u) | | by eapply (Hmixed t u) | by eapply (Hnew t u)].
  symmetry. apply (Hmixed u t e2 past2 e1 past1); rewrite ?(common_sym l u t); auto using alike_sym.
Qed.

Lemma coherent_without_access new Ls H σ :
  coherent Ls H σ → (∀ t e a q c, new t = Some e → asked e ≠ Access a q c) →
  in_step (appended new Ls) → answers_agree (appended new Ls) → coherent (appended new Ls) H σ.
Proof.
  intros [_ Hreal Hloads _] Hnew ??. split; [done | | | done].
  - intros c k t now (e & past & a & q & ? & ?)%Hreal. exists e, past, a, q. rewrite happened_appended. auto.
  - intros t e past q c [?|[? _]]%happened_appended ?; [by eapply Hloads | by edestruct Hnew].
Qed.

Lemma coherent_compute Ls H σ t p v : coherent Ls H σ → coherent (appended (only t (Event p (Give v) v)) Ls) H σ.
Proof.
  intros Hcoherent. apply coherent_without_access; [done | by intros ????? [_ ->]%only_some | |].
  - apply in_step_only; [apply Hcoherent | done].
  - apply answers_agree_appended; [apply Hcoherent | intros ??????? [_ ->]%only_some ??? | intros ????? [_ ->]%only_some ?];
      inversion 1.
Qed.

Lemma coherent_access `{Arithmetic} Ls Hs σ t L p a q c v z :
  coherent Ls Hs σ → Ls !! t = Some L →
  races_with_nothing l Hs c (kind_of a) (t, clock_of L) → act a (element c.1) (contents σ c) = Some (v, z) →
  coherent (appended (only t (Event p (Access a q c) v)) Ls) (record c (kind_of a) (t, clock_of L) Hs) (put c z σ).
Proof.
  intros Hcoherent Ht Hfree Hact. pose proof Hcoherent as [Hstep Hreal Hloads Hagree].
  assert (Hprecedes : ∀ k s, conflict (kind_of a) k → s ∈ recorded Hs c k → precedes l s (t, clock_of L))
    by eauto using before_precedes.
  assert (Hget : a = Get → contents σ c = Some z ∧ v = Scalar (element c.1) z).
  { intros ->. by destruct (contents σ c); simplify_eq/=. }
  split.
  - by apply in_step_only.
  - intros c' k u now [(e & past & a' & q' & ? & ?)%Hreal|(-> & -> & [= -> ->])]%recorded_record.
    + exists e, past, a', q'. rewrite happened_appended. auto.
    + exists (Event p (Access a q c) v), L, a, q. rewrite happened_appended, only_some. auto.
  - intros u e past q' c' [Hold|[[-> ->]%only_some ?]]%happened_appended Hasked; rewrite recorded_record, contents_put.
    + destruct (Hloads _ _ _ _ _ Hold Hasked) as [Hread [Hthere|(k & later & ? & ? & ?)]]; (split; [by left|]).
      2: { right. exists k, later. rewrite recorded_record. auto. }
      case_decide; [subst c'|by left]. destruct (decide (kind_of a = Read)).
      * left. destruct Hget as [<- _]; [by destruct a | done].
      * right. exists (kind_of a), (t, clock_of L). rewrite recorded_record. split_and!; auto. apply (Hprecedes Read); by try left.
    + simplify_eq/=. destruct Hget as [_ ->]; [done|]. rewrite decide_True by done. auto.
  - apply answers_agree_appended; [done | | intros ????? [-> _]%only_some [-> _]%only_some; done].
    intros ? u ? L' e past Hne [-> ->]%only_some ? Hold Hmeetings Halike. simplify_eq/=.
    inversion Halike; subst. destruct Hget as [Hz ->]; [done|].
    destruct (Hloads _ _ _ q c Hold) as [_ [Hthere|(k & later & ? & ? & ?)]]; [done | rewrite Hz in Hthere; by simplify_eq/= |].
    exfalso. eapply (nothing_between l _ later (t, clock_of L)); [done | apply (Hprecedes k); by try left | done |].
    intros ℓ Hℓ. cbn [fst snd] in *. rewrite common_sym in Hℓ. rewrite !time_clock. unfold barriers.
    by rewrite !(meetings_narrower _ _ _ Hℓ), Hmeetings.
Qed.

Lemma coherent_meeting new Ls H σ g m p offers :
  coherent Ls H σ → scope m = level_of g →
  (∀ t, inside l g t → is_Some (Ls !! t) → is_Some (new t)) →
  (∀ t e, new t = Some e → inside l g t ∧ ∃ z n, e = Event p (Wait m z n) (received m offers (lane_of l t) z n)) →
  coherent (appended new Ls) H σ.
Proof.
  intros Hcoherent Hscope Hall Hnew. pose proof Hcoherent as [Hstep _ _ Hagree].
  apply coherent_without_access; [done | by intros ????? (_ & ? & ? & ->)%Hnew | |].
  - assert (Hseen : ∀ t ℓ, is_Some (Ls !! t) →
      meetings ℓ (option_list (new t)) = if decide (inside l g t ∧ level_of g ⊑ ℓ) then [(m, p)] else []).
    { intros t ℓ ?. specialize (Hall t). destruct (new t) eqn:Ht.
      - apply Hnew in Ht as (? & ? & ? & ->). unfold meetings. csimpl. rewrite Hscope. repeat case_decide; naive_solver.
      - case_decide; [|done]. destruct Hall; naive_solver. }
    apply in_step_appended; [done|]. intros t u ℓ ?? Hℓ. rewrite !Hseen by done. apply decide_ext.
    split; intros [Hinside ?]; (split; [|done]); apply (inside_common _ _ _ _ Hinside); rewrite ?(common_sym l u t); by etrans.
  - apply answers_agree_appended; [done|..].
    + intros t u ? L e past _ (_ & ? & ? & ->)%Hnew Ht (L' & Hu & Hpast) Hmeetings Halike.
      rewrite (Hstep _ _ _ _ _ Ht Hu) in Hmeetings by done. by destruct (exchange_is_past _ _ _ _ _ _ _ Hpast Halike).
    + intros t u ?? _ (_ & ? & ? & ->)%Hnew (_ & ? & ? & ->)%Hnew. inversion 1; by destruct_or?; subst.
Qed.

End logs.

(** * Every reachable launch *)

Section tracked.
Context `{Arithmetic}.

Record tracked (g : grid) : Prop := {
  tracked_count : length (pool g) = thread_count (launch_of g);
  tracked_steps : ∀ t th, pool g !! t = Some th →
    rtc (local_step (context_of (launch_of g) t)) (start (kernel_code (kernel_of (launch_of g)))) th;
  tracked_logs : coherent (launch_of g) (log_of <$> pool g) (history_of g) (device_store g);
}.

Lemma lookup_logs (ths : list thread) t th : ths !! t = Some th → (log_of <$> ths) !! t = Some (log_of th).
Proof. rewrite list_lookup_fmap. by intros ->. Qed.

Lemma logs_resume κ (ths : list thread) t th p r v :
  ths !! t = Some th → asks OnDevice κ th p r →
  log_of <$> <[t := resume th r v]> ths = appended (only t (Event p r v)) (log_of <$> ths).
Proof.
  intros Ht Hasks. apply list_eq. intros u. rewrite lookup_appended, !list_lookup_fmap. unfold only. case_decide; subst.
  - rewrite list_lookup_insert, Ht by eauto using lookup_lt_Some. simpl. by erewrite log_resume.
  - rewrite list_lookup_insert_ne by done. by destruct (ths !! u).
Qed.

Lemma begin_tracked l σ : tracked (begin l σ).
Proof.
  split; simpl; [apply replicate_length | by intros ?? [-> _]%lookup_replicate |]. rewrite fmap_replicate. simpl.
  assert (Hnothing : ∀ t e past, ¬ happened (replicate (thread_count l) []) t e past).
  { by intros ??? (? & [-> _]%lookup_replicate & ?%suffix_nil_inv). }
  split.
  - by intros ????? [-> _]%lookup_replicate [-> _]%lookup_replicate.
  - by intros ???? ?%recorded_empty.
  - by intros ????? ?%Hnothing.
  - by intros ??????? ?%Hnothing.
Qed.

Lemma release_coherent l ths Hs σ g m p :
  scope m = level_of g → all_meet l g ths m p →
  coherent l (log_of <$> ths) Hs σ → coherent l (log_of <$> release l g ths) Hs σ.
Proof.
  intros ? [_ Hall] ?. set (offers := offer_of <$> members l g ths).
  set (new t := th ← ths !! t; if decide (inside l g t) then head (log_of (wake l offers t th)) else None).
  assert (Hwake : ∀ t th, ths !! t = Some th → inside l g t →
    ∃ z n, log_of (wake l offers t th) = Event p (Wait m z n) (received m offers (lane_of l t) z n) :: log_of th).
  { intros t th ??. destruct (Hall t th) as (z & n & Hasks); [done..|]. exists z, n. unfold wake, status_of.
    rewrite (proj2 (look_asks _ _ _ _ _) Hasks). by eapply log_resume. }
  replace (log_of <$> release l g ths) with (appended new (log_of <$> ths)).
  - apply (coherent_meeting _ _ _ _ _ g m p offers); [done | done | |]; unfold new.
    + intros t ?. rewrite list_lookup_fmap, fmap_is_Some. intros [th Ht]. rewrite Ht. simpl. rewrite decide_True by done.
      by destruct (Hwake t th) as (z & n & ->).
    + intros t e (th & Ht & He)%bind_Some. case_decide; [|done]. destruct (Hwake t th) as (z & n & Hlog); [done..|].
      rewrite Hlog in He. simplify_eq/=. eauto.
  - apply list_eq. intros t. rewrite lookup_appended, !list_lookup_fmap, lookup_release. unfold new. fold offers.
    destruct (ths !! t) as [th|] eqn:Ht; [|done]. simpl. case_decide; [|done]. by destruct (Hwake t th) as (z & n & ->).
Qed.

Definition has_steps `{Operands} (g : grid) : Prop :=
  ∀ t th, pool g !! t = Some th → rtc (local_step (context_of (launch_of g) t)) (start (kernel_code (kernel_of (launch_of g)))) th.

Lemma grid_reduces_steps `{Operands} w g g' :
  grid_reduces w g g' → (∀ t th, pool g !! t = Some th → has_admitted_operands (context_of (launch_of g) t) th) → has_steps g → has_steps g'.
Proof.
  intros Hstep Hadmitted Hsteps u th'. unfold has_steps in Hsteps. destruct Hstep; simpl in *.
  1-3: intros [(-> & <- & _)|[_ ?]]%list_lookup_insert_Some; [eapply rtc_r; [by apply Hsteps|] | by apply Hsteps].
  - by constructor.
  - eapply Local_Ask; [done | by intros ? [=] | auto].
  - eapply Local_Ask; [done | done | auto].
  - rewrite lookup_release. intros (th & Hth & ->)%fmap_Some. pose proof (Hsteps _ _ Hth). case_decide; [|done]. unfold wake.
    destruct (status_of _ _ _) as [| |? []|] eqn:Hlook; try done. apply look_asks in Hlook. eapply rtc_r, Local_Ask; [done..| auto].
Qed.

Lemma grid_reduces_tracked w g g' : grid_reduces w g g' → tracked g → tracked g'.
Proof.
  intros Hstep [Hcount Hsteps Hlogs]. split.
  - destruct Hstep; simpl; unfold release; by rewrite ?insert_length, ?imap_length.
  - apply (grid_reduces_steps _ _ _ Hstep); [auto using any_are_admitted | done].
  - destruct Hstep; simpl in *.
    + erewrite list_fmap_insert, log_moves, list_insert_id; eauto using lookup_logs.
    + erewrite logs_resume by done. by apply coherent_compute.
    + erewrite logs_resume by done. eapply coherent_access; eauto using lookup_logs.
    + by eapply release_coherent.
Qed.

Lemma reachable_tracked P c g : reachable P c → device c = Busy g → tracked g.
Proof.
  intros Hc. revert c Hc g. apply (reachable_ind P (λ c, ∀ g, device c = Busy g → tracked g)); [done|].
  intros a c c' _ IH Hstep. destruct Hstep; intros; simplify_eq/=; eauto using begin_tracked, grid_reduces_tracked.
Qed.

Lemma tracked_consistent g t u th th' :
  tracked g → t ≠ u → pool g !! t = Some th → pool g !! u = Some th' →
  consistent (common (launch_of g) t u) (log_of th) (log_of th').
Proof.
  intros [_ _ [_ _ _ Hagree]] ? ?%lookup_logs ?%lookup_logs e1 past1 e2 past2 ??. apply Hagree; [done | by eexists..].
Qed.

End tracked.
