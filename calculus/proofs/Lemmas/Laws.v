(** Heddle's arithmetic has the laws that the theorems ask for. *)

From Heddle Require Export Integers.

Local Open Scope Z_scope.

Lemma heddle_integers_are_exact floats : @exact_integers (heddle_arithmetic floats).
Proof. split; simpl; [by intros ??? -> | by intros ? []]. Qed.

(** * Accumulations commute *)

Lemma wrap_spec τ z : wrap τ z = (z - least τ) `mod` modulus τ + least τ.
Proof.
  unfold wrap, in_range. destruct (Z.leb_spec (least τ) z), (Z.ltb_spec z (least τ + modulus τ)); try done.
  simpl. rewrite Z.mod_small; lia.
Qed.

Lemma wrap_add τ a b : wrap τ (wrap τ a + b) = wrap τ (a + b).
Proof.
  rewrite !wrap_spec. f_equal. replace (a + b - least τ) with (a - least τ + b) by lia.
  rewrite <-(Zplus_mod_idemp_l (a - least τ)). f_equal. lia.
Qed.

Lemma heddle_accumulations_commute floats : @accumulations_commute (heddle_arithmetic floats).
Proof.
  intros r τ z a b ??. simpl. replace (is_float τ) with false by (by destruct τ). destruct r; try done; simpl; try lia.
  - rewrite !wrap_add. f_equal. lia.
  - by rewrite <-!Z.land_assoc, (Z.land_comm (hd 0 a)).
  - by rewrite <-!Z.lor_assoc, (Z.lor_comm (hd 0 a)).
  - by rewrite !Z.lxor_assoc, (Z.lxor_comm (hd 0 a)).
Qed.

(** * Results keep to their types *)

Lemma in_range_spec τ z : in_range τ z = true ↔ least τ ≤ z < least τ + modulus τ.
Proof. unfold in_range. by rewrite andb_true_iff, Z.leb_le, Z.ltb_lt. Qed.

Lemma wrap_in_type τ z : in_type τ (wrap τ z).
Proof.
  right. rewrite in_range_spec, wrap_spec. assert (0 < modulus τ) as ?%(Z.mod_pos_bound (z - least τ)) by (by destruct τ). lia.
Qed.

Lemma fit_in_type τ a z : fit τ a = inr z → in_type τ z.
Proof. unfold fit. intros. repeat case_match; simplify_eq; [apply wrap_in_type | by right]. Qed.

(** The bits above a number's own are all 0 or, if it is signed, all 1. *)
Lemma in_range_bits τ z :
  let top := Z.shiftr z (if least τ =? 0 then width τ else width τ - 1) in
  in_range τ z = true ↔ top = 0 ∨ top = -1 ∧ least τ ≠ 0.
Proof.
  cbv zeta. rewrite in_range_spec, Z.shiftr_div_pow2 by (by destruct τ). set (power := 2 ^ _).
  destruct τ; vm_compute in power; subst power; cbn [least modulus]; unfold i32_min; Z.div_mod_to_equations; lia.
Qed.

Lemma bitwise_in_type f τ a b : f = Z.land ∨ f = Z.lor ∨ f = Z.lxor → in_type τ a → in_type τ b → in_type τ (f a b).
Proof.
  intros Hf [?|Ha%in_range_bits] [?|Hb%in_range_bits]; try (by left). right. apply in_range_bits. cbv zeta in *.
  destruct Hf as [-> |[-> | ->]]; rewrite ?Z.shiftr_land, ?Z.shiftr_lor, ?Z.shiftr_lxor;
    destruct Ha as [-> |[-> ?]], Hb as [-> |[-> ?]]; auto.
Qed.

Lemma truth_in_type b : in_type Bool (Z.b2z b).
Proof. right. by destruct b. Qed.

Lemma unary_in_type f σ a τ z : result_type f [σ] = Some τ → involves_float f σ = false → unary f σ a = inr z → in_type τ z.
Proof.
  intros Hτ Hfloat Hz. destruct f as [| | | | | | | | | | | | | | | | | |[]| | | | | | | | | | | | | | |], σ; try discriminate;
    injection Hτ as <-; cbn [unary] in Hz; first [by eapply fit_in_type | injection Hz as <-; apply wrap_in_type | by left].
Qed.

Lemma binary_in_type f σ σ' a b τ z :
  result_type f [σ; σ'] = Some τ → in_type σ a → in_type σ' b → binary f σ a b = inr z → in_type τ z.
Proof.
  intros Hτ Ha Hb Hz. destruct f; cbn [binary result_type] in Hτ, Hz; try discriminate;
    repeat case_match; simplify_eq; eauto using fit_in_type, wrap_in_type, truth_in_type.
  all: match goal with H : _ && _ = true |- _ => apply andb_true_iff in H as [<-%bool_decide_eq_true _] end.
  1-3: apply bitwise_in_type; auto.
  - by apply Z.min_case.
  - by apply Z.max_case.
Qed.

Lemma heddle_keeps_ranges floats : @keeps_ranges (heddle_arithmetic floats).
Proof.
  split; cbn [apply combine heddle_arithmetic].
  - intros f xs τ z Hτ Hxs. assert (by_floats floats f xs = inr z → in_type τ z).
    { unfold by_floats. rewrite Hτ. intros [= <-]. apply wrap_in_type. }
    destruct xs as [|[σ a] [|[σ' b] []]]; try done; case_match; try done; [by apply unary_in_type|].
    apply Forall_cons in Hxs as [Ha Hb%Forall_inv]. exact (binary_in_type _ _ _ _ _ _ _ Hτ Ha Hb).
  - intros r τ z zs Hz Hzs. destruct (is_float τ) eqn:?; [by left|].
    assert (in_type τ (hd 0 zs) ∧ in_type τ (nth 1 zs 0)) as [??].
    { assert (in_type τ 0) by (right; by destruct τ). by destruct Hzs as [|??? []]. }
    destruct r; cbn [update]; auto using wrap_in_type, bitwise_in_type; by first [apply Z.min_case | apply Z.max_case | case_match].
Qed.
