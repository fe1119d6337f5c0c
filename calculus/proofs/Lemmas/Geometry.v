(** The ids of two lanes of one warp have the patterns that the checker gives them. *)

From Heddle Require Export Lanes.

Local Open Scope Z_scope.

Section geometry.
Context (W : Z) (n : extents) (number1 number2 : Z).
Context (HW : 0 < W) (H1 : 0 ≤ number1 < threads_in_all n) (H2 : 0 ≤ number2 < threads_in_all n) (Hwarp : number1 / W = number2 / W).

Definition coordinates (number : Z) : vector := vector_of (λ a, (number / step_along n a) `mod` threads_along n a).

Notation t1 := (coordinates number1).
Notation t2 := (coordinates number2).

Lemma along_vector f a : along (vector_of f) a = f a.
Proof. by destruct a. Qed.

Lemma axis_is_inside a : 0 < step_along n a ∧ 0 < threads_along n a ∧ step_along n a * threads_along n a ≤ threads_in_all n.
Proof.
  assert (Hvolume : 0 < threads_in_all n) by lia. revert Hvolume. clear. unfold step_along, threads_along, threads_in_all, volume.
  destruct n as [[[|x] [|y]] [|z]], a; cbn [stride extent fst snd]; lia.
Qed.

Lemma coordinate_bounds number a : 0 ≤ along (coordinates number) a < threads_along n a.
Proof. unfold coordinates. rewrite along_vector. apply Z.mod_pos_bound, axis_is_inside. Qed.

Lemma number_from_coordinates number : 0 ≤ number < threads_in_all n → number = dot (vector_of (step_along n)) (coordinates number).
Proof.
  destruct (axis_is_inside X) as (_ & Hx & _), (axis_is_inside Y) as (_ & Hy & _). revert Hx Hy. clear.
  unfold dot, coordinates, step_along, threads_along, threads_in_all, volume. destruct n as [[x y] z]. simpl. rewrite !Nat2Z.inj_mul.
  generalize (Z.of_nat x) (Z.of_nat y) (Z.of_nat z). clear. intros x y z ???. change (Z.of_nat 1) with 1.
  rewrite Z.div_1_r, (Z.mod_small (number / (x * y))) by (split; [apply Z.div_pos | apply Z.div_lt_upper_bound]; nia).
  pose proof (Z_div_mod_eq_full number (x * y)) as Hnumber. rewrite Z.rem_mul_r in Hnumber; lia.
Qed.

(** An axis with no stride has one coordinate for the whole warp. *)
Lemma shared_coordinate a : along (strides W n) a = 0 → along t1 a = along t2 a ∧ (period (number_pattern W n) | step_along n a * along t1 a).
Proof.
  destruct (axis_is_inside a) as (? & ? & ?). pose proof (coordinate_bounds number1 a). pose proof (coordinate_bounds number2 a).
  unfold strides. rewrite along_vector. case_decide as Hshared; [intros _|lia].
  destruct (decide (threads_along n a = 1)); [split; [|exists 0]; nia|]. destruct Hshared as [|[rows Hrows]%Z.mod_divide]; [done| |lia].
  assert (0 < rows) by nia. split.
  - unfold coordinates. by rewrite !along_vector, Hrows, (Z.mul_comm rows), <-!Z.div_div, Hwarp by lia.
  - unfold number_pattern. rewrite decide_False by nia. apply Z.divide_mul_l. by exists rows.
Qed.

Lemma numbers_by_strides :
  ∃ start, (period (number_pattern W n) | start) ∧ dot (strides W n) t1 = start + number1 `mod` W ∧ dot (strides W n) t2 = start + number2 `mod` W.
Proof.
  set (m := period _).
  assert (Haxis : ∀ a, ∃ q, along (strides W n) a * along t1 a = step_along n a * along t1 a - q * m ∧
                            along (strides W n) a * along t2 a = step_along n a * along t2 a - q * m).
  { intros a. destruct (decide (along (strides W n) a = 0)) as [Hzero|Hkept].
    - destruct (shared_coordinate a Hzero) as [<- [q Hq]]. exists q. fold m in Hq. rewrite Hzero. lia.
    - exists 0. revert Hkept. unfold strides. rewrite along_vector. case_decide; lia. }
  assert (m | W * (number1 / W)) as [q Hq].
  { unfold m, number_pattern. case_decide; [rewrite Z.div_small by lia; exists 0; lia | apply Z.divide_factor_l]. }
  destruct (Haxis X) as (x & ? & ?), (Haxis Y) as (y & ? & ?), (Haxis Z') as (z & ? & ?). exists ((q - x - y - z) * m). split; [by eexists|].
  pose proof (number_from_coordinates _ H1) as Hsum1. pose proof (number_from_coordinates _ H2) as Hsum2.
  pose proof (Z_div_mod_eq_full number1 W). pose proof (Z_div_mod_eq_full number2 W) as Hsplit. rewrite <-Hwarp in Hsplit.
  clear Haxis. unfold dot in *. cbn [along] in *. cbn [vector_of along_x along_y along_z] in Hsum1, Hsum2. lia.
Qed.

Lemma coordinate_is_near a : near (coordinate_pattern W n a) (along t1 a) (along t2 a).
Proof.
  destruct (axis_is_inside a) as (Hstep & Hextent & _). pose proof (coordinate_bounds number1 a). pose proof (coordinate_bounds number2 a).
  unfold coordinate_pattern. case_decide as Hrows; [|apply (near_aligned _ _ 0); lia]. destruct Hrows as (Hwhole%Z_div_exact_full_2 & ? & Hlast); [|lia].
  set (rows := W / _) in *. clearbody rows. assert (0 < rows) by nia. unfold coordinates. rewrite !along_vector.
  assert (Hsame : number1 / step_along n a / rows = number2 / step_along n a / rows) by (by rewrite !Z.div_div, <-Hwhole by lia).
  pose proof (Z.mod_pos_bound (number1 / step_along n a) rows). pose proof (Z.mod_pos_bound (number2 / step_along n a) rows).
  destruct Hlast as [|Hgroups%Z_div_exact_full_2]; [| |lia].
  - rewrite !(Z.mod_small _ (threads_along n a)) by (split; [apply Z.div_pos | apply Z.div_lt_upper_bound]; lia).
    pose proof (Z_div_mod_eq_full (number1 / step_along n a) rows). pose proof (Z_div_mod_eq_full (number2 / step_along n a) rows).
    apply (near_aligned _ _ (number1 / step_along n a / rows)); [|rewrite Hsame]; lia.
  - set (groups := _ / rows) in Hgroups. clearbody groups. assert (0 < groups) by nia. rewrite Hgroups, !Z.rem_mul_r, Hsame by lia.
    apply (near_aligned _ _ ((number2 / step_along n a / rows) `mod` groups)); lia.
Qed.

Lemma lanes_are_in_one_warp : in_one_warp t1 t2 W n.
Proof.
  split; [|apply coordinate_is_near]. destruct numbers_by_strides as (start & Hstart & -> & ->). exists start. revert Hstart. unfold number_pattern.
  pose proof (Z.mod_pos_bound number1 W). pose proof (Z.mod_pos_bound number2 W).
  case_decide; simpl; rewrite Z.sub_0_r; (split; [done|]); [rewrite !Z.mod_small|]; lia.
Qed.

Lemma thread_holds a : holds t1 t2 (id_integer W n (ThreadId a)) (along t1 a) (along t2 a).
Proof.
  pose proof (coordinate_bounds number1 a). pose proof (coordinate_bounds number2 a). split; [apply sized_at_most; lia..|].
  intros ? [= <-]. unfold thread_pattern. destruct (Z.eqb_spec (along (strides W n) a) 0) as [[-> _]%shared_coordinate|]; [apply follows_agreed|].
  generalize t1 t2. clear. intros. exists 0. split; [by exists 0|]. destruct a; unfold dot; simpl; lia.
Qed.

Lemma lane_holds : holds t1 t2 (id_integer W n LaneId) (number1 `mod` W) (number2 `mod` W).
Proof.
  pose proof (Z.mod_pos_bound number1 W). pose proof (Z.mod_pos_bound number2 W). split; [apply sized_at_most; lia..|].
  intros ? [= <-]. destruct numbers_by_strides as (start & ? & ? & ?). exists (- start). cbn [lane_pattern period residue slopes slack].
  split; [rewrite Z.sub_0_r; by apply Z.divide_opp_r | lia].
Qed.

Lemma warp_holds : holds t1 t2 (id_integer W n WarpId) (number1 / W) (number2 / W).
Proof. split; [apply sized_at_most; intros _; split; [apply Z.div_pos | apply Z.div_le_mono]; lia.. | done]. Qed.

End geometry.

Local Close Scope Z_scope.

Lemma threads_are_lanes l t u :
  (∀ a, (Z.of_nat (extent (blocks l) a) * Z.of_nat (extent (threads (kernel_of l)) a) ≤ i32_max)%Z) →
  t < thread_count l → warp_of l t = warp_of l u →
  let place t := coordinates (threads (kernel_of l)) (Z.of_nat (in_block l t)) in
  are_lanes (lanes l) (kernel_of l) (place t) (place u) (context_of l t) (context_of l u).
Proof.
  intros Hfits Ht Hwarp%(f_equal Z.of_nat) place [HW _]. unfold warp_of in Hwarp. rewrite !Nat2Z.inj_div in Hwarp. unfold thread_count in Ht.
  assert (Hblocks : volume (blocks l) ≠ 0) by lia. assert (Hthreads : block_size l ≠ 0) by lia.
  assert (Hin : ∀ t, (0 ≤ Z.of_nat (in_block l t) < threads_in_all (threads (kernel_of l)))%Z).
  { intros w. pose proof (Nat.mod_upper_bound w _ Hthreads). unfold in_block, threads_in_all. fold (block_size l). lia. }
  assert (Hextent : ∀ n a, volume n ≠ 0 → extent n a ≠ 0) by (clear; unfold volume; intros n [] ?; simpl; lia).
  assert (Hmost : ∀ a, (Z.of_nat (extent (blocks l) a) ≤ i32_max / threads_along (threads (kernel_of l)) a)%Z).
  { intros a. generalize (Hfits a) (Hextent _ a Hthreads). clear. unfold threads_along. intros. apply Z.div_le_lower_bound; lia. }
  split; [by apply lanes_are_in_one_warp|]. intros [a|a|a|a| |]; cbn [context_of number_in E_Id].
  - replace (Z.of_nat (coordinate _ (in_block l t) a)) with (along (place t) a); [replace (Z.of_nat (coordinate _ (in_block l u) a)) with (along (place u) a)|].
    + by apply thread_holds.
    + unfold place, coordinates, coordinate. by rewrite along_vector, Nat2Z.inj_mod, Nat2Z.inj_div.
    + unfold place, coordinates, coordinate. by rewrite along_vector, Nat2Z.inj_mod, Nat2Z.inj_div.
  - assert (Hblock : ∀ b, coordinate (blocks l) b a < extent (blocks l) a) by (intros; by apply Nat.mod_upper_bound, Hextent).
    generalize (Hblock (block_of l t)) (Hblock (block_of l u)) (Hmost a). clear. split; [apply sized_at_most; lia.. | done].
  - apply holds_constant.
  - generalize (Hmost a). clear. split; [apply sized_at_most; lia.. | done].
  - unfold lane_of. rewrite !Nat2Z.inj_mod. by apply lane_holds.
  - unfold warp_of. rewrite !Nat2Z.inj_div. by apply warp_holds.
Qed.
