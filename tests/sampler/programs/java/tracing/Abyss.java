public class Abyss {
    static int fall(int depth) {
        return fall(depth + 1) + 1;
    }

    public static void main(String[] args) {
        try {
            fall(0);
        } catch (StackOverflowError expected) {
            System.out.println("survived");
        }
    }
}
